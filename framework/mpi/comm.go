package mpi

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/framework/internal/checkpointer"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/instance"
)

// A Comm is a communicator: a group of ranks, numbered from 0, whose messages
// never match those of another.
type Comm struct {
	core    *comm.Comm
	control *checkpointer.Checkpointer
	operand [8]uint64 // AllreduceValue keeps its value here during the collective, to save allocating it.
}

func newWorld(i *instance.Instance) *Comm { return &Comm{core: i.World, control: i.Control} }

// Rank returns this rank's number in the communicator.
func (c *Comm) Rank() int { return c.core.Rank() }

// Size returns the number of ranks in the communicator.
func (c *Comm) Size() int { return c.core.Size() }

// Transport returns the name of the btl that reaches rank, or "" if none does.
func (c *Comm) Transport(rank int) string { return c.core.Transport(rank) }

var errNil = errors.New("the communicator is nil, as Split returns for a negative color")

// usable returns an error if the communicator is nil, closed or broken.
func (c *Comm) usable() error {
	if c == nil {
		return errNil
	}
	return c.core.Err()
}

// Dup returns a communicator of the same ranks, as a library wants for its own
// messages. It is collective.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	if c == nil {
		return nil, wrap("Dup", errNil)
	}
	core, err := c.core.Dup(ctx)
	return c.derived(core), wrap("Dup", err)
}

// Split returns a communicator of the ranks that pass the same color, ordered by
// key and then by their present rank. A negative color gets nil. It is collective.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	if c == nil {
		return nil, wrap("Split", errNil)
	}
	core, err := c.core.Split(ctx, color, key)
	return c.derived(core), wrap("Split", err)
}

// Sub returns a communicator of the listed ranks, numbered in that order. Only they call it, each with the same
// list, so the other ranks may be busy. Calls that list the same ranks match in the order in which they are made.
func (c *Comm) Sub(ctx context.Context, ranks []int) (*Comm, error) {
	if c == nil {
		return nil, wrap("Sub", errNil)
	}
	core, err := c.core.Sub(ctx, ranks, 0)
	return c.derived(core), wrap("Sub", err)
}

// derived wraps a communicator that was made from c, if there is one.
func (c *Comm) derived(core *comm.Comm) *Comm {
	if core == nil {
		return nil
	}
	return &Comm{core: core, control: c.control}
}

// SplitHost returns a communicator of the ranks that share this host. It is collective.
func (c *Comm) SplitHost(ctx context.Context) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("SplitHost", err)
	}
	return c.Split(ctx, c.core.Runtime().ID.Local[0], c.Rank())
}

// Close frees the communicator on this rank. Transfers and collectives under way
// finish, and later calls fail. Closing nil does nothing. The world cannot be closed.
func (c *Comm) Close() error {
	if c == nil {
		return nil
	}
	return wrap("Close", c.core.Close())
}

// wrap adds the call's name to an error, except to those that programs compare with ==.
func wrap(call string, err error) error {
	switch err {
	case nil, context.Canceled, context.DeadlineExceeded, ErrStopped: //nolint:errorlint // Only bare ones are compared.
		return err
	}
	return fmt.Errorf("mpi.%s: %w", call, err)
}
