// Package unix is a btl over Unix sockets. As a plugin it hands each socket to
// the rank, and is then out of the data path.
package unix

import (
	"context"
	"crypto/rand"
	"net"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

var eagerLimit = params.Size(params.Spec{
	Name: "btl_unix_eager_limit", Default: "64k", Min: "1k", Max: "1M", Uniform: true,
	Help: "The largest message that is sent without waiting for its receiver.",
})

// Component is the unix btl component.
var Component = btl.Component{
	Name:        "unix",
	Description: "Unix sockets, within a host",
	Priority:    20, // This is above tcp and below shm.
	Params:      []params.Spec{eagerLimit.Spec},
	Open: func(_ context.Context, s framework.Settings) (btl.Module, error) {
		limits := stream.DefaultLimits
		limits.Eager = eagerLimit.Get(s.Params)
		s.Log.Debug("opened", "eager_limit", limits.Eager)
		return stream.BTL(transport{}, s, limits), nil
	},
}

func init() { btl.Framework.Register(Component) }

type transport struct{}

// Listen uses an abstract name, which leaves no file behind.
func (transport) Listen(ctx context.Context, _ bootstrap.Identity) ([]net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "unix", "@mca-btl-"+rand.Text())
	if err != nil {
		return nil, err
	}
	return []net.Listener{l}, nil
}

func (transport) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", address)
}

func (transport) Close() error { return nil }
