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

// dribbling dials connections that are no plain sockets, and that cut the stream at odd places.
type dribbling struct{ stream.Transport }

type dribblingConn struct{ net.Conn }

func (d dribbling) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.Transport.Dial(ctx, address)
	return dribblingConn{conn}, err
}

func (c dribblingConn) Read(b []byte) (int, error) { return c.Conn.Read(b[:min(len(b), 10_007)]) }

func TestRelayedTransport(t *testing.T) {
	btltest.Run(t, btl.Component{Name: "dribble", Open: func(_ context.Context, s framework.Settings) (btl.Module, error) {
		tcp, err := stream.TCP(s.Params)
		return stream.BTL(dribbling{tcp}, s, stream.DefaultLimits), err
	}})
}
