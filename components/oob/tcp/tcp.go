// Package tcp is the oob over TCP, which reaches any host.
package tcp

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/stream"
)

// Component is the tcp oob component.
var Component = oob.Component{
	Name:        "tcp",
	Description: "TCP, to any host",
	Priority:    10,
	Open: func(_ context.Context, s framework.Settings) (oob.Module, error) {
		return stream.TCP(s.Params)
	},
}

func init() { oob.Framework.Register(Component) }
