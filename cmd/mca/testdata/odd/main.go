// Odd is the plugins that only tests need. The name of its file picks one.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/mca/mca/components/btl/shm"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/framework/trace"
	"github.com/mca/mca/plugins"
)

func main() {
	switch filepath.Base(os.Args[0]) {
	case "mca-btl-nostream":
		serveStream("nostream", &sockets{network: "unixpacket"})
	case "mca-btl-pairs":
		serveStream("pairs", &sockets{network: "unix"})
	case "mca-btl-rings":
		serveShm("rings", func(m btl.Module) btl.Module { return &pairedRings{Module: m} })
	case "mca-btl-blocks":
		serveShm("blocks", func(m btl.Module) btl.Module { return blocking{m} })
	case "mca-trace-whole":
		open := func(_ context.Context, s framework.Settings) (trace.Module, error) { return wholeJob{s}, nil }
		plugins.Serve(trace.Component{Name: "whole", Open: open})
	case "mca-trace-stuck":
		open := func(context.Context, framework.Settings) (trace.Module, error) { return stuck{}, nil }
		plugins.Serve(trace.Component{Name: "stuck", Open: open})
	case "mca-store-folder":
		plugins.Serve(store.Component{Name: "folder", Open: dir.Component.Open})
	case "mca-launch-pool":
		open := func(context.Context, framework.Settings) (launch.Module, error) { return pool{}, nil }
		plugins.Serve(launch.Component{Name: "pool", Open: open})
	}
}

func serveStream(name string, t stream.Transport) {
	open := func(_ context.Context, s framework.Settings) (btl.Module, error) {
		return stream.BTL(t, s, stream.DefaultLimits), nil
	}
	plugins.Serve(btl.Component{Name: name, Priority: 20, Open: open})
}

// serveShm serves the built-in shm as a packet btl. Unlike the example, it uses Host.Neighbours.
func serveShm(name string, wrap func(btl.Module) btl.Module) {
	open := func(ctx context.Context, s framework.Settings) (btl.Module, error) {
		m, err := shm.Component.Open(ctx, s)
		return wrap(m), err
	}
	plugins.Serve(btl.Component{Name: name, Priority: 20, Open: open})
}

// reachPartner joins ranks 0 and 1, ranks 2 and 3, and so on.
func reachPartner(rank, peer int) error {
	if peer != rank^1 {
		return errors.New("they are not partners")
	}
	return nil
}

type sockets struct {
	network string
	rank    int
}

func (s *sockets) Listen(_ context.Context, id bootstrap.Identity) ([]net.Listener, error) {
	s.rank = id.Rank
	l, err := net.Listen(s.network, "@mca-test-"+rand.Text())
	return []net.Listener{l}, err
}

func (s *sockets) Dial(_ context.Context, to string) (net.Conn, error) {
	return net.Dial(s.network, to)
}
func (s *sockets) Reach(peer int) error { return reachPartner(s.rank, peer) }
func (*sockets) Close() error           { return nil }

type pairedRings struct {
	btl.Module
	rank int
}

func (p *pairedRings) Start(ctx context.Context, host btl.Host) ([]byte, error) {
	p.rank = host.Rank
	return p.Module.Start(ctx, host)
}

func (p *pairedRings) Reach(peer int) error { return reachPartner(p.rank, peer) }

type blocking struct{ btl.Module }

func (blocking) Send(int, btl.Header, []byte) bool {
	time.Sleep(time.Hour)
	return true
}

// pool grants two hosts, and reaches only those.
type pool struct{}

func (pool) Hosts() []launch.Host {
	return []launch.Host{{Name: "left", Slots: 2}, {Name: "right", Slots: 1}}
}
func (pool) Close() error { return nil }

func (pool) Command(_ context.Context, host string, argv []string) (*exec.Cmd, error) {
	if host != "left" && host != "right" {
		return nil, framework.Decline("%s is not in the pool", host)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "POOL_HOST="+host)
	return cmd, nil
}

// A stuck tracer's process still answers pings.
type stuck struct{}

func (stuck) Record(context.Context, *trace.Batch) error { select {} }
func (stuck) Close() error                               { return nil }

type wholeJob struct{ framework.Settings }

func (wholeJob) Scope() trace.Scope { return trace.Scope{WholeJob: true} }
func (wholeJob) Close() error       { return nil }

func (w wholeJob) Record(_ context.Context, b *trace.Batch) error {
	if b.Final && b.Failure == "" {
		w.Log.Warn("ended", "by", b.Rank)
	}
	return nil
}
