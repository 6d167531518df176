// Package oob declares the out-of-band framework, which carries control
// messages between ranks and tools while the btl is busy, broken or closed.
//
// A component supplies only links. On top of any component, the runtime adds matching, handlers,
// routing over a tree, heartbeats and notice of lost peers.
package oob

import (
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/stream"
)

// A Module listens and dials.
type Module = stream.Transport

// Component is an oob component.
type Component = framework.Component[Module]

// Framework opens every allowed component. Each link uses the one of highest priority that reaches its peer.
var Framework = &framework.Framework[Module]{
	Name:        "oob",
	Description: "carries control messages between ranks and tools",
	Rule:        framework.PickMany,
	PluginKind:  "oob",
}
