package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"
)

// A Listener is told of each change of state. Any module may implement it.
type Listener interface {
	// Enter moves to the state. If it fails, it leaves the listener as it was.
	Enter(ctx context.Context, state State) error
}

// A Layer is one named level of a Stack.
type Layer struct {
	Name  string
	Enter func(ctx context.Context, state State) error
}

// A Stack drives layers through the states, one layer at a time: closing goes
// top down and opening bottom up.
//
// That order is what makes a restart safe. The btl lies above the oob, so it
// has finished closing before the oob restarts. Otherwise the oob could be
// handed a descriptor number that the btl still thinks it owns and then closes.
//
// A Stack is used by one goroutine at a time.
type Stack struct {
	log    hclog.Logger
	layers []Layer // The bottom layer is first.
	state  State
}

// NewStack returns a stack of closed layers, given bottom first. Restart opens them.
func NewStack(log hclog.Logger, layers ...Layer) *Stack {
	return &Stack{log: log, layers: layers, state: RestartPre}
}

// A move says how a state is reached.
type move struct {
	from     []State
	bottomUp bool
	undo     State // It takes a failed move back. A move that has none goes on after a failure.
}

var moves = map[State]move{
	Checkpoint: {from: []State{Restart, Continue}, undo: Continue},
	Continue:   {from: []State{Checkpoint}, bottomUp: true},
	RestartPre: {from: []State{Checkpoint}},
	Restart:    {from: []State{RestartPre}, bottomUp: true, undo: RestartPre},
	Terminate:  {from: []State{Restart, Continue, Checkpoint, RestartPre}},
}

// State returns the state that the layers are in.
func (s *Stack) State() State { return s.state }

// Enter moves every layer to state. If a layer fails to enter Checkpoint or
// Restart, those before it are taken back and the stack stays where it was.
// The other states release something, so every layer hears them regardless.
func (s *Stack) Enter(ctx context.Context, state State) error {
	m := moves[state]
	if !slices.Contains(m.from, s.state) {
		return fmt.Errorf("checkpoint: cannot go from state %s to %s", s.state, state)
	}
	order := slices.Clone(s.layers)
	if !m.bottomUp {
		slices.Reverse(order)
	}
	var failure error
	for i, layer := range order {
		failure = errors.Join(failure, s.step(ctx, layer, state))
		if failure != nil && m.undo != "" {
			for _, done := range slices.Backward(order[:i]) {
				failure = errors.Join(failure, s.step(context.WithoutCancel(ctx), done, m.undo))
			}
			return failure
		}
	}
	s.state = state
	return failure
}

func (s *Stack) step(ctx context.Context, layer Layer, state State) error {
	s.log.Debug("entering", "layer", layer.Name, "state", string(state))
	return layer.Enter(ctx, state)
}
