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
	b := &binding{Comm: c, settings: m.settings, rank: c.Rank(), size: c.Size()}
	b.meeter, _ = c.(coll.Meeter)
	b.usable = b.meeter != nil && c.OneHost()
	b.slotSize = slotSize.Get(m.settings.Params) &^ (shmem.Alignment - 1)
	// A user who keeps the btl off shared memory means it for collectives too.
	b.preferred = b.usable
	for rank := 0; rank < b.size && b.preferred; rank++ {
		b.preferred = rank == b.rank || c.Transport(rank) == "shm"
	}
	return b
}

type binding struct {
	coll.Comm
	meeter     coll.Meeter
	settings   framework.Settings
	rank, size int
	usable     bool // The members can share memory.
	preferred  bool // The members also reach each other by the shm btl.
	calls      int  // It counts the calls that would gain from a segment only if there were many.
	folder     reduction.Folder
	sendSlices [][]byte // It is set during RunSlices.
	board
}

const (
	// long is the size in bytes from which saving a copy outweighs meeting all the other ranks.
	long = 32 << 10
	// maxMeetRanks is the most ranks for which a meeting, where each polls all others, beats a logarithmic algorithm.
	maxMeetRanks = 32
	// warmUp is how many messages the short calls must have cost before it is worth making a segment.
	warmUp = 2048
)

func (b *binding) Fit(ctx context.Context, c *coll.Call) (coll.Fit, error) {
	if !b.usable || c.Elem*b.size > b.slotSize {
		return coll.Unable, nil
	}
	if !b.preferred || !b.beatsMessages(c) {
		return coll.Able, nil
	}
	if b.segment != nil {
		return coll.Good, nil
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

func (b *binding) RunSlices(ctx context.Context, c *coll.Call, send [][]byte) error {
	b.sendSlices = send
	defer func() { b.sendSlices = nil }()
	return b.Run(ctx, c)
}

// sendBlock returns the block that goes to a rank. blocks is what divides the call's Send.
func (b *binding) sendBlock(c *coll.Call, blocks coll.Blocks, rank int) []byte {
	if b.sendSlices != nil {
		return b.sendSlices[rank]
	}
	return blocks.Of(c.Send, rank)
}

// beatsMessages reports whether a call is faster here than by messages.
func (b *binding) beatsMessages(c *coll.Call) bool {
	switch {
	case b.size == 2: // Two ranks gain nothing from writing once for all, and their messages need no memory fence.
		return false
	case (c.Kind == coll.Allreduce || c.Kind == coll.Reduce) && len(c.Send) >= long:
		return true
	case c.Kind == coll.Bcast: // A short one is left to messages, which let the root run ahead.
		return len(c.Recv) >= long
	case c.Kind == coll.Allgather && c.Blocks.Longest() >= long:
		return true
	case c.Kind == coll.Alltoall && (c.Blocks.Offsets != nil || len(c.Send) > b.slotSize):
		return false
	case c.Kind == coll.Barrier || c.Kind == coll.Allreduce || c.Kind == coll.Allgather || c.Kind == coll.Alltoall:
		b.calls++
		return b.size <= maxMeetRanks && b.calls*b.size*b.size > warmUp
	}
	return false
}

func (b *binding) Run(ctx context.Context, c *coll.Call) error {
	if b.segment == nil {
		if err := b.open(ctx); err != nil {
			return err
		}
	}
	b.call = signatureOf(c)
	if isShort(c) {
		return b.runShort(ctx, c)
	}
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
	default:
		return b.transpose(ctx, c)
	}
}
