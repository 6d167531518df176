package oobtree_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mca/mca/components/oob/unix"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/oob"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func tree(t *testing.T, hosts []string, c oob.Component, params ...string) ([]*oobtree.Messenger, error) {
	hub, all := bootstrap.NewHub(hosts), make([]*oobtree.Messenger, len(hosts))
	for rank := range all {
		all[rank] = oobtree.New(func(*oobtree.LostError) {})
		t.Cleanup(all[rank].Close)
	}
	return all, testjob.Each(t.Context(), len(hosts), func(ctx context.Context, rank int) error {
		modules, settings, err := testjob.Open(ctx, oob.Framework, c, params)
		if err != nil {
			return err
		}
		return all[rank].Connect(ctx, settings, hub.Identity(rank), hub.Module(rank), modules, nil)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMatching(t *testing.T) {
	all := must(tree(t, testjob.OneHost(3), unix.Component))
	for i, m := range []oobtree.Message{
		{Origin: 1, Tag: "a"}, {Origin: 2, Tag: "b"}, {Origin: 1, Tag: "b"}, {Origin: 2, Tag: "a"},
	} {
		if err := all[m.Origin].Send(0, m.Tag, []byte{byte(i)}); err != nil {
			t.Fatal(err)
		}
		must(all[m.Origin].Ping(t.Context(), 0)) // The message has arrived when the ping returns.
	}
	for _, c := range []struct {
		origin int
		tag    string
		want   byte
	}{{oobtree.AnyOrigin, "b", 1}, {2, oobtree.AnyTag, 3}, {1, "b", 2}, {oobtree.AnyOrigin, oobtree.AnyTag, 0}} {
		peeked, _ := all[0].Peek(c.origin, c.tag)
		got := must(all[0].Recv(t.Context(), c.origin, c.tag))
		if got.Data[0] != c.want || peeked.Data[0] != c.want {
			t.Errorf("%+v: peeked at %v and got %v", c, peeked, got)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, found := all[0].Peek(oobtree.AnyOrigin, oobtree.AnyTag)
	_, err := all[0].Recv(ctx, oobtree.AnyOrigin, oobtree.AnyTag)
	if found || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an empty mailbox gives %v, %v", found, err)
	}
}

func TestHandlersAreNotReentrant(t *testing.T) {
	m := must(tree(t, testjob.OneHost(1), unix.Component))[0]
	if err := m.Send(0, "count", []byte{0}); err != nil { // There is no handler yet.
		t.Fatal(err)
	}
	var inside atomic.Int32
	done := make(chan struct{})
	m.Handle("count", func(msg oobtree.Message) {
		defer inside.Add(-1)
		if inside.Add(1) != 1 {
			t.Error("two handlers run at once")
		}
		if msg.Data[0] == 200 {
			close(done)
		} else if err := m.Send(0, "count", []byte{msg.Data[0] + 1}); err != nil {
			t.Error(err)
		}
	})
	<-done
}

func TestLinksAndMessagesAreBounded(t *testing.T) {
	const n = 300
	all := must(tree(t, testjob.OneHost(n), unix.Component))
	err := testjob.Each(t.Context(), n, func(ctx context.Context, rank int) error {
		group := all[rank].Group("sum", rank, n, func(i int) int { return i })
		sum, err := oobtree.Reduce(ctx, group, rank, func(a, b int) int { return a + b })
		if links, frames := all[rank].Stats(); sum != n*(n-1)/2 || links > 9 || frames > 9 {
			return errors.Join(err, fmt.Errorf("sum %d took %d links and %d frames", sum, links, frames))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// A frozen transport's dialler stops being heard, with its connection still open.
type frozen struct {
	oob.Module
	now *atomic.Bool
}

type frozenConn struct {
	net.Conn
	now *atomic.Bool
}

func (f frozen) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := f.Module.Dial(ctx, address)
	return frozenConn{conn, f.now}, err
}

func (c frozenConn) Write(b []byte) (int, error) {
	if c.now.Load() {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

func TestSilentPeerIsLost(t *testing.T) {
	var now atomic.Bool
	open := func(ctx context.Context, s framework.Settings) (oob.Module, error) {
		m, err := unix.Component.Open(ctx, s)
		return frozen{m, &now}, err
	}
	all := must(tree(t, testjob.OneHost(2), oob.Component{Name: "frozen", Open: open}, "oob_timeout=1s"))
	ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
	defer cancel()
	if _, err := all[0].Recv(ctx, 1, "never"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("an idle peer gives %v", err)
	}
	now.Store(true)
	_, err := all[0].Recv(t.Context(), 1, "never")
	if !strings.Contains(err.Error(), "lost rank 1: it has been silent for oob_timeout=1s") {
		t.Fatal(err)
	}
}

func TestNoComponentReachesPeer(t *testing.T) {
	_, err := tree(t, []string{"a", "b"}, unix.Component)
	if err == nil || !strings.Contains(err.Error(), "no oob connects rank") ||
		!strings.Contains(err.Error(), "unix: the ranks are on different hosts") {
		t.Fatal(err)
	}
}
