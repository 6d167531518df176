// Package oob declares the out-of-band framework, which carries control
// messages between ranks and tools while the btl is busy, broken or closed.
//
// A component supplies only links. The runtime adds, once for all of them,
// matching, handlers, routing over a tree, heartbeats and word of lost peers.
package oob

import (
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/stream"
)

// A Module listens and dials.
type Module = stream.Transport

// Component is an oob component.
type Component = framework.Component[Module]

// Framework opens every allowed component. Each link uses the best that reaches its peer.
var Framework = &framework.Framework[Module]{
	Name:        "oob",
	Description: "carries control messages between ranks and tools",
	Rule:        framework.PickMany,
	PluginKind:  "oob",
}
