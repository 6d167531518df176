// Package oob declares the out-of-band framework, which carries control
// messages between ranks and tools while the btl is busy, broken or closed.
//
// A component supplies only links. The [Messenger] adds, once for all of them,
// matching, handlers, routing over a tree, heartbeats and word of lost peers.
package oob

import (
	"fmt"
	"math"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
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
	Params:      []params.Spec{timeout.Spec},
}

var timeout = params.Duration(params.Spec{
	Name: "oob_timeout", Default: "90s", Level: params.Tuner, Uniform: true,
	Help: "How long a neighbour may miss its heartbeats before it counts as lost. 0 waits for ever, as a debugger needs.",
})

// Wildcards for [Messenger.Recv] and [Messenger.Peek].
const (
	AnyOrigin = math.MinInt32
	AnyTag    = ""
)

// A Message is a control message. Ranks are named by number, and tools by
// negative numbers.
type Message struct {
	Origin int
	Tag    string
	Data   []byte
}

// A LostError says that the link to a rank broke or fell silent.
type LostError struct {
	Peer int
	Err  error
}

func (e *LostError) Error() string { return fmt.Sprintf("lost rank %d: %v", e.Peer, e.Err) }
func (e *LostError) Unwrap() error { return e.Err }
