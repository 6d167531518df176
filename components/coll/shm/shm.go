// Package shm is the coll for communicators on one host. Members write their
// data once into shared memory, where all the others read it.
package shm

import (
	"context"
	"errors"

	"github.com/mca/mca/components/internal/reduction"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/shmem"
	"github.com/mca/mca/params"
)

var slotSize = params.Size(params.Spec{
	Name: "coll_shm_slot_size", Default: "128k", Min: "4k", Max: "64M", Level: params.Tuner, Uniform: true,
	Help: "How much a rank writes in one round. A communicator takes two such slots a rank.",
})

// Component is coll shm.
var Component = coll.Component{
	Name:        "shm",
	Description: "shared memory, for communicators on one host",
	Priority:    50,
	Params:      []params.Spec{slotSize.Spec},
	Open: func(_ context.Context, s framework.Settings) (coll.Module, error) {
		return module{s}, nil
	},
}

func init() { coll.Framework.Register(Component) }

type module struct{ settings framework.Settings }

func (module) Close() error { return nil }

func (m module) Bind(c coll.Comm) coll.Binding {
	b := &binding{Comm: c, settings: m.settings, rank: c.Rank(), size: c.Size(), usable: c.OneHost()}
	b.slotSize = slotSize.Get(m.settings.Params) &^ (shmem.Alignment - 1)
	// A user who keeps the btl off shared memory means it for collectives too.
	b.welcome = b.usable
	for rank := 0; rank < b.size && b.welcome; rank++ {
		b.welcome = rank == b.rank || c.Transport(rank) == "shm"
	}
	return b
}

type binding struct {
	coll.Comm
	settings        framework.Settings
	rank, size      int
	usable, welcome bool
	calls           int
	folder          reduction.Folder
	board
}

const (
	// long is where saving a copy outweighs meeting all the other ranks.
	long = 32 << 10
	// A meeting's last arrival tells the others one by one, which beats a
	// logarithmic algorithm only for so many.
	maxMeeting = 32
	// warmUp is how many short calls it takes to be worth a segment.
	warmUp = 16
)

func (b *binding) Fit(ctx context.Context, c *coll.Call) (coll.Fit, error) {
	if !b.usable || c.Elem*b.size > b.slotSize {
		return coll.Unable, nil
	}
	if !b.welcome || !b.gains(c) {
		return coll.Able, nil
	}
	switch err := b.open(ctx); {
	case errors.Is(err, shmem.ErrUnavailable):
		b.settings.Log.Debug("leaving a communicator to other components", "reason", err)
		b.usable = false
		return coll.Unable, nil
	default:
		return coll.Good, err
	}
}

func (*binding) SendsSlices() {}

// gains reports whether a call is faster here than by messages.
func (b *binding) gains(c *coll.Call) bool {
	switch {
	case (c.Kind == coll.Allreduce || c.Kind == coll.Reduce) && len(c.Send) >= long:
		return true
	case b.size == 2:
		return false
	case c.Kind == coll.Bcast:
		return len(c.Recv) >= long
	case c.Kind == coll.Allgather:
		return c.Blocks.Longest() >= long
	case c.Kind == coll.Barrier || c.Kind == coll.Allreduce:
		b.calls++
		return b.size <= maxMeeting && b.calls > warmUp
	}
	return false
}

func (b *binding) Run(ctx context.Context, c *coll.Call) error {
	if err := b.open(ctx); err != nil {
		return err
	}
	b.describe(c)
	switch c.Kind {
	case coll.Bcast:
		return b.bcast(ctx, c)
	case coll.Reduce, coll.Allreduce:
		if len(c.Send)*b.size >= long {
			return b.reduceInShares(ctx, c)
		}
		return b.reduceWhole(ctx, c)
	case coll.Scan, coll.Exscan:
		return b.reduceWhole(ctx, c)
	case coll.Gather, coll.Allgather:
		return b.gather(ctx, c)
	case coll.Scatter:
		return b.scatter(ctx, c)
	case coll.Alltoall, coll.ReduceScatter:
		return b.transpose(ctx, c)
	default:
		return b.meet(ctx)
	}
}
