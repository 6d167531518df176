// The race detector would take a minute over so many ranks.

//go:build !race

package mpi_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/oob"
)

// A tally is what one rank of a simulated job does to start and finish.
type tally struct{ calls, links, writes, bytes atomic.Int64 }

// A fabric is a network in memory that counts each rank's use of it.
type fabric struct {
	tallies []tally
	dials   []chan net.Conn
}

var simulated atomic.Pointer[fabric]

func init() {
	open := func(context.Context, framework.Settings) (oob.Module, error) {
		if f := simulated.Load(); f != nil {
			return &port{fabric: f, closed: make(chan struct{})}, nil
		}
		return nil, framework.Decline("no simulation")
	}
	oob.Framework.Register(oob.Component{Name: "simulated", Open: open})
}

// A port is a rank's transport, and also its listener and the listener's address.
type port struct {
	*fabric
	rank   int
	closed chan struct{}
	once   atomic.Bool
}

func (p *port) Listen(_ context.Context, id bootstrap.Identity) ([]net.Listener, error) {
	p.rank = id.Rank
	return []net.Listener{p}, nil
}

func (p *port) Dial(_ context.Context, address string) (net.Conn, error) {
	peer, err := strconv.Atoi(address)
	near, far := net.Pipe()
	p.dials[peer] <- far
	return p.count(near), err
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.dials[p.rank]:
		return p.count(conn), nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) count(conn net.Conn) net.Conn {
	p.tallies[p.rank].links.Add(1)
	return countedConn{conn, &p.tallies[p.rank]}
}

func (p *port) Close() error {
	if !p.once.Swap(true) {
		close(p.closed)
	}
	return nil
}

func (p *port) Addr() net.Addr  { return p }
func (p *port) Network() string { return "memory" }
func (p *port) String() string  { return fmt.Sprint(p.rank) }

type countedConn struct {
	net.Conn
	*tally
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	c.bytes.Add(int64(len(p)))
	return c.Conn.Write(p)
}

type countedBootstrap struct {
	bootstrap.Module
	*tally
}

func (b countedBootstrap) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	b.calls.Add(1)
	return b.Module.Get(ctx, rank, key)
}

func (b countedBootstrap) Put(ctx context.Context, key string, value []byte) error {
	b.calls.Add(1)
	return b.Module.Put(ctx, key, value)
}

// busiest returns the most bootstrap calls, connections and writes of any rank.
func busiest(t *testing.T, n int) (most [3]int64) {
	f, hosts := &fabric{make([]tally, n), make([]chan net.Conn, n)}, make([]string, n)
	for i := range n {
		f.dials[i], hosts[i] = make(chan net.Conn, 64), fmt.Sprint(i/4)
	}
	simulated.Store(f)
	defer simulated.Store(nil)
	hub := bootstrap.NewHub(hosts)
	err := testjob.Each(context.WithoutCancel(t.Context()), n, func(ctx context.Context, i int) error {
		return mpi.Run(ctx, func(context.Context, *mpi.Comm) error { return nil },
			func(c *config.Config) { c.Bootstrap = countedBootstrap{hub.Module(i), &f.tallies[i]} },
			mpi.Param("oob", "simulated"), mpi.Param("oob_timeout", "1h"), mpi.Param("net_connect_timeout", "10m"),
			mpi.Param("btl", "self"), mpi.Param("memory", "none"))
	})
	if err != nil {
		t.Fatal(err)
	}
	for i := range f.tallies {
		tally := &f.tallies[i]
		most[0] = max(most[0], tally.calls.Load())
		most[1] = max(most[1], tally.links.Load())
		most[2] = max(most[2], tally.writes.Load())
	}
	t.Logf("%d ranks: at most %d bootstrap calls, %d connections and %d writes a rank", n, most[0], most[1], most[2])
	return most
}

func TestStartUpGrowsNoFasterThanLogN(t *testing.T) {
	small, large := busiest(t, 64), busiest(t, 4096) // The second has twice the logarithm of the first.
	for i := range small {
		if slices.Contains(small[:], 0) || large[i] > 2*small[i] {
			t.Fatalf("the counts grew from %v to %v", small, large)
		}
	}
}
