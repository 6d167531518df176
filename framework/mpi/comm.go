package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/framework/internal/checkpointer"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rte"
)

// A Comm is a communicator: a group of ranks, numbered from 0, whose messages
// never meet those of another.
type Comm struct {
	*process
	rank, size int
	plainSize  int    // It is size, or 0 to keep observed calls off the fast path.
	members    []int  // world ranks; nil if they are the same
	context    uint64 // of its point-to-point messages; its collectives use the next

	problem atomic.Pointer[error] // it is closed or broken
	group   group
}

// A process is what the communicators of one rank share.
type process struct {
	rt        *rte.Rank
	engine    *p2p.Engine
	control   *checkpointer.Control
	comms     roster
	checked   bool // mpi_check
	rehearsed bool // mpitest.Restart
	observed  bool // either
	warned    sync.Map
	contexts  atomic.Uint32 // that this rank has minted
}

func newWorld(r *rte.Rank) *Comm {
	p := &process{rt: r, engine: r.Engine, checked: checkCalls.Get(r.Settings().Params)}
	p.rehearsed = r.Config.Observer != nil
	p.observed = p.checked || p.rehearsed
	return p.newComm(r.ID.Rank, r.ID.Size, nil, 0)
}

func (p *process) newComm(rank, size int, members []int, context uint64) *Comm {
	c := &Comm{process: p, rank: rank, size: size, members: members, context: context}
	if !p.observed {
		c.plainSize = size
	}
	c.group.Comm = c
	c.group.router = p.rt.Collectives(&c.group)
	p.comms.add(c)
	return c
}

// mint returns a context that no rank has used. It has this rank's number in
// it, so the members need only be told it and never negotiate.
func (p *process) mint() uint64 {
	return (uint64(p.contexts.Add(1)&(1<<31-1))<<24 | uint64(p.rt.ID.Rank)) << 1
}

// Rank returns this rank's number in the communicator.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks in the communicator.
func (c *Comm) Size() int { return c.size }

// Transport returns the name of the btl that reaches rank, or "" if none does.
func (c *Comm) Transport(rank int) string {
	if rank < 0 || rank >= c.size {
		return ""
	}
	return c.engine.Transport(c.world(rank))
}

func (c *Comm) world(rank int) int {
	if c.members == nil {
		return rank
	}
	return c.members[rank]
}

var (
	errClosed = errors.New("the communicator is closed")
	errNil    = errors.New("the communicator is nil, as Split returns for a negative color")
)

func (c *Comm) usable() error {
	if c == nil {
		return errNil
	}
	if problem := c.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

// A wish is what a rank brings to the making of a communicator.
type wish struct {
	color, key, rank int
	context          uint64
}

// Dup returns a communicator of the same ranks, as a library wants for its own
// messages. It is collective.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Dup", err)
	}
	wishes := []wish{{context: c.mint()}}
	if err := Bcast(ctx, c, wishes, 0); err != nil {
		return nil, err
	}
	return c.newComm(c.rank, c.size, c.members, wishes[0].context), nil
}

// Split returns a communicator of the ranks that pass the same color, ordered by
// key and then by their present rank. A negative color gets nil. It is collective.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Split", err)
	}
	wishes := make([]wish, c.size)
	if err := Allgather(ctx, c, []wish{{color, key, c.rank, c.mint()}}, wishes); err != nil || color < 0 {
		return nil, err
	}
	wishes = slices.DeleteFunc(wishes, func(w wish) bool { return w.color != color })
	slices.SortStableFunc(wishes, func(a, b wish) int { return cmp.Compare(a.key, b.key) })
	members := make([]int, len(wishes))
	for i, w := range wishes {
		members[i] = c.world(w.rank)
	}
	return c.newComm(slices.Index(members, c.world(c.rank)), len(members), members, wishes[0].context), nil
}

// SplitHost returns a communicator of the ranks that share this host. It is collective.
func (c *Comm) SplitHost(ctx context.Context) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("SplitHost", err)
	}
	return c.Split(ctx, c.rt.ID.Local[0], c.rank)
}

// Close frees the communicator on this rank. Transfers under way finish, and
// later calls fail. Closing nil does nothing. The world cannot be closed.
func (c *Comm) Close() error {
	switch {
	case c == nil:
		return nil
	case c.context == 0:
		return errors.New("mpi.Close: the world communicator ends with the job, and cannot be closed")
	case c.group.busy.Held():
		return wrap("Close", errBusy)
	case c.problem.Swap(&errClosed) == &errClosed:
		return wrap("Close", errClosed)
	}
	c.comms.remove(c)
	c.engine.CloseContext(c.context)
	return c.group.router.Close()
}

// wrap names the call in an error, except in those that callers compare.
func wrap(call string, err error) error {
	if err == nil || err == context.Canceled || err == context.DeadlineExceeded || err == ErrStopped { //nolint:errorlint // only the bare ones
		return err
	}
	return fmt.Errorf("mpi.%s: %w", call, err)
}
