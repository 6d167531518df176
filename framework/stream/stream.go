// Package stream turns any transport that can listen and dial into
// authenticated links between the members of a job.
//
// It is the one place that knows the handshake, the rule for crossed dials and
// the framing. The oob framework builds its tree from an [Endpoint]'s links,
// and [BTL] makes a whole btl of them.
package stream

import (
	"context"
	"fmt"
	"net"
	"syscall"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/params"
)

// A Transport carries reliable, ordered byte streams. Dial may be called from
// many goroutines.
type Transport interface {
	// Listen returns a listener for each of the rank's addresses, likeliest
	// first. A transport whose listeners' network is "unix" is used only
	// within a host. Listen is called once, before any Dial.
	Listen(ctx context.Context, id bootstrap.Identity) ([]net.Listener, error)
	// Dial connects to the Addr().String() of a peer's listener.
	Dial(ctx context.Context, address string) (net.Conn, error)
	Close() error
}

// A Reacher is a Transport that reaches only some peers. The component of next highest priority serves the others.
type Reacher interface {
	// Reach says why the transport cannot connect to peer, or returns nil. It is called after Listen, and
	// must not block. Both ranks must give the same answer.
	Reach(peer int) error
}

// Socket returns conn's socket if conn is a plain TCP or Unix connection, and otherwise nil.
func Socket(conn net.Conn) syscall.Conn {
	switch c := conn.(type) {
	case *net.TCPConn:
		return c
	case *net.UnixConn:
		return c
	}
	return nil
}

// CheckSocket returns an error if conn is a plain socket that keeps packets apart. Reading one as a
// stream would lose the end of any packet that is longer than the read. It is for the runtime's own use.
func CheckSocket(conn net.Conn) error {
	_, isUDP := conn.(*net.UDPConn)
	_, isUnix := conn.(*net.UnixConn)
	if (isUDP || isUnix) && conn.LocalAddr().Network() != "unix" {
		return fmt.Errorf("its %s socket is no byte stream; a transport of packets must implement btl.Module itself",
			conn.LocalAddr().Network())
	}
	return nil
}

var connectTimeout = params.Duration(params.Spec{
	Name: "net_connect_timeout", Default: "30s", Min: "10ms", Level: params.Tuner, Place: true,
	Help: "How long a rank tries to connect to another before it gives up.",
})

func init() {
	framework.Default.Declare(connectTimeout.Spec, includeInterfaces.Spec, excludeInterfaces.Spec, portRange.Spec)
}
