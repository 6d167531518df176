// Package unix is the oob over Unix sockets, within a host.
package unix

import (
	"context"
	"crypto/rand"
	"net"
	"runtime"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/oob"
)

// Component is the unix oob component.
var Component = oob.Component{
	Name:        "unix",
	Description: "Unix sockets, within a host",
	Priority:    50,
	Open: func(context.Context, framework.Settings) (oob.Module, error) {
		if runtime.GOOS != "linux" {
			return nil, framework.Decline("only Linux has abstract socket names")
		}
		return transport{}, nil
	},
}

func init() { oob.Framework.Register(Component) }

type transport struct{}

// Listen uses an abstract name, which needs no folder, is never too long, and vanishes with its
// process. Any process can connect to it, but the handshake refuses those outside the job.
func (transport) Listen(ctx context.Context, _ bootstrap.Identity) ([]net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "unix", "@mca-oob-"+rand.Text())
	if err != nil {
		return nil, err
	}
	return []net.Listener{l}, nil
}

func (transport) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", address)
}

func (transport) Close() error { return nil }
