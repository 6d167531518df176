// Package tcp is the btl over TCP, which reaches any host.
package tcp

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

var eagerLimit = params.Size(params.Spec{
	Name: "btl_tcp_eager_limit", Default: "64k", Min: "1k", Max: "1M", Level: params.Tuner, Uniform: true,
	Help: "The largest message that tcp sends without waiting for its receiver.",
})

// Component is the tcp btl component.
var Component = btl.Component{
	Name:        "tcp",
	Description: "TCP, to any host",
	Priority:    10,
	Params:      []params.Spec{eagerLimit.Spec},
	Open: func(_ context.Context, s framework.Settings) (btl.Module, error) {
		transport, err := stream.TCP(s.Params)
		if err != nil {
			return nil, err
		}
		limits := stream.DefaultLimits
		limits.Eager = eagerLimit.Get(s.Params)
		return stream.BTL(transport, s, limits), nil
	},
}

func init() { btl.Framework.Register(Component) }
