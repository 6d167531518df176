// Package checkpoint owns what it takes to stop a rank and start it again: the
// variables that a program protects, the states that its layers pass through,
// and the order in which they do. Package snapshot owns the format in which
// the variables are saved, and package codec turns their values into bytes.
package checkpoint

// State is a stage in a layer's life.
type State string

// The states. A layer is born with Restart, so a first start and a restart are
// the same code.
const (
	// Checkpoint goes top down: the layer is quiet and drained.
	Checkpoint State = "checkpoint"
	// Continue goes bottom up: the layer carries on.
	Continue State = "continue"
	// RestartPre goes top down: the layer closes every descriptor and mapping
	// of its own, and opens nothing.
	RestartPre State = "restart-pre"
	// Restart goes bottom up: the layer selects its components, opens them
	// and exchanges addresses.
	Restart State = "restart"
	// Terminate goes top down: the layer closes for good.
	Terminate State = "terminate"
)
