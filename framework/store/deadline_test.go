package store_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// A slowStore sleeps before each read, and before each byte that it takes. It ignores contexts.
type slowStore struct {
	snapshot.Store
	pause time.Duration
}

func (s slowStore) At(context.Context, string) (snapshot.Store, error) { return s, nil }
func (slowStore) Close() error                                         { return nil }

func (s slowStore) ReadAt(_ context.Context, _ string, p []byte, _ int64) error {
	time.Sleep(s.pause)
	copy(p, "late")
	return nil
}

func (s slowStore) Put(_ context.Context, _ string, r io.Reader) error {
	_, err := io.Copy(s, r)
	return err
}

func (s slowStore) Write(p []byte) (int, error) {
	time.Sleep(s.pause)
	return len(p), nil
}

func openSlow(t *testing.T, pause time.Duration, log io.Writer) snapshot.Store {
	return openModule(t, slowStore{pause: pause}, log)
}

func openModule(t *testing.T, module store.Module, log io.Writer) snapshot.Store {
	registry := new(framework.Registry)
	open := func(context.Context, framework.Settings) (store.Module, error) { return module, nil }
	must(0, store.Framework.RegisterIn(registry, store.Component{Name: "slow", Open: open}))
	settings := framework.NewSettings(must(params.Resolve(registry.Specs(), nil)), log)
	s, _, err := store.Open(t.Context(), registry, settings)
	return must(s, err)
}

func TestCallThatHangsIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		s, start := openSlow(t, time.Hour, &log), time.Now()
		memory := []byte("mine")
		err := s.ReadAt(t.Context(), "1/a", memory, 0)
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "1/a within store_timeout=1m") {
			t.Errorf("got %v", err)
		}
		if took := time.Since(start); took < time.Minute || took > 2*time.Minute {
			t.Errorf("it took %v", took)
		}
		if strings.Count(log.String(), "still waiting for the store to read 1/a") != 1 {
			t.Errorf("it logged %q", &log)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		source, start := strings.NewReader("abc"), time.Now()
		if err := s.Put(ctx, "1/b", iotest.OneByteReader(source)); err == nil || time.Since(start) > 5*time.Second {
			t.Errorf("a write whose context ended gave %v after %v", err, time.Since(start))
		}

		time.Sleep(5 * time.Hour)
		if string(memory) != "mine" || source.Len() != 2 {
			t.Errorf("afterwards the store wrote %q, and left %d bytes unread", memory, source.Len())
		}
	})
}

func TestSlowWriteIsNotCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steady := iotest.OneByteReader(strings.NewReader("ten pieces"))
		if err := openSlow(t, 45*time.Second, io.Discard).Put(t.Context(), "1/a", steady); err != nil {
			t.Error("a write that makes progress: ", err)
		}
		large := bytes.NewReader(make([]byte, 128<<20))
		if err := openSlow(t, 90*time.Second, io.Discard).Put(t.Context(), "1/a", large); err != nil {
			t.Error("a large write: ", err)
		}
	})
}

// A stallingStore takes 40 GiB at once, and then hangs in the middle of the stream.
type stallingStore struct{ slowStore }

func (s stallingStore) At(context.Context, string) (snapshot.Store, error) { return s, nil }

func (s stallingStore) Put(_ context.Context, _ string, r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(r, 40<<30), make([]byte, 4<<20))
	time.Sleep(s.pause)
	return err
}

// An endless reader fills any buffer, without touching it.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLargeWriteThatHangsGetsNoMoreTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		s, start := openModule(t, stallingStore{slowStore{pause: time.Hour}}, &log), time.Now()
		err := s.Put(t.Context(), "1/a", endless{})
		took := time.Since(start)
		if !errors.Is(err, context.DeadlineExceeded) || took > 2*time.Minute || !strings.Contains(log.String(), "waiting") {
			t.Errorf("got %v after %v, and the log has %q", err, took, &log)
		}
		time.Sleep(time.Hour)
	})
}
