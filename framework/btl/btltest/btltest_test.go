package btltest

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/mca/mca/components/btl/tcp"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/stream"
)

// A faulty module is tcp with one mistake.
type faulty struct {
	btl.Module
	btl.Sink
	mistake string
	rank    int
	lost    bool
}

func (f *faulty) Start(ctx context.Context, host btl.Host) ([]byte, error) {
	f.rank, f.Sink, host.Sink = host.Rank, host.Sink, f
	return f.Module.Start(ctx, host)
}

func (f *faulty) Reach(peer int) error {
	if f.mistake == "one-sided" && peer < f.rank {
		return errors.New("it is lower")
	}
	return f.Module.Reach(peer)
}

func (f *faulty) Lost(_ int, err error) {
	f.lost = true
	if f.mistake == "blames" {
		f.Sink.Lost(1-f.rank, err)
	}
}

func (f *faulty) Arm() (fd int, idle bool) {
	fd, idle = f.Module.Arm()
	return fd, idle && !f.lost
}

func withMistake(mistake string) suite {
	c := tcp.Component
	c.Open = func(ctx context.Context, s framework.Settings) (btl.Module, error) {
		m, err := tcp.Component.Open(ctx, s)
		return &faulty{Module: m, mistake: mistake}, err
	}
	return suite{component: c}
}

// packets is a transport that takes its sockets for streams.
type packets struct{ path string }

func (p packets) Listen(_ context.Context, id bootstrap.Identity) ([]net.Listener, error) {
	l, err := net.Listen("unixpacket", p.path+string(rune('0'+id.Rank)))
	return []net.Listener{l}, err
}

func (packets) Dial(_ context.Context, to string) (net.Conn, error) {
	return net.Dial("unixpacket", to)
}
func (packets) Close() error { return nil }

func TestMistakesAreFound(t *testing.T) {
	noStream := suite{component: btl.Component{Name: "packets"}}
	noStream.component.Open = func(_ context.Context, s framework.Settings) (btl.Module, error) {
		return stream.BTL(packets{"@mca-test-" + bootstrap.NewJobID()}, s, stream.DefaultLimits), nil
	}
	for want, check := range map[string]func(context.Context) error{
		"must agree at both ends": withMistake("one-sided").declinedPeer,
		"the module blames rank":  withMistake("blames").lostPeer,
		"is no byte stream":       noStream.job(2, pingPong),
	} {
		if err := check(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPollingWithoutEndIsFound(t *testing.T) {
	if err := withMistake("spins").lostPeer(t.Context()); err == nil || !strings.Contains(err.Error(), "sleep") {
		t.Error(err)
	}
}
