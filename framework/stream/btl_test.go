package stream_test

import (
	"context"
	"net"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/btl/btltest"
	"github.com/mca/mca/framework/stream"
)

// shortReads dials connections that are not plain sockets, and whose reads cut the stream at odd places.
type shortReads struct{ stream.Transport }

type shortReadConn struct{ net.Conn }

func (d shortReads) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.Transport.Dial(ctx, address)
	return shortReadConn{conn}, err
}

func (c shortReadConn) Read(b []byte) (int, error) { return c.Conn.Read(b[:min(len(b), 10_007)]) }

func TestRelayedTransport(t *testing.T) {
	open := func(_ context.Context, s framework.Settings) (btl.Module, error) {
		tcp, err := stream.TCP(s.Params)
		return stream.BTL(shortReads{tcp}, s, stream.DefaultLimits), err
	}
	btltest.Run(t, btl.Component{Name: "dribble", Open: open})
}
