package mpi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// ExchangeHalo fills the ghosts in data with the cells that they stand for: faces, edges and corners. Ghosts may
// span several neighbours. Those past an edge that does not wrap are never written, so they can hold a boundary
// condition.
//
// box is from g.Box. Its Ghost may have been changed, in the same way on all ranks. The call is a collective on the
// grid's communicator, but waits only for the neighbours.
func ExchangeHalo[T any](ctx context.Context, g *Grid, data []T, box checkpoint.Box) error {
	halo, err := beginHalo(g, data, box)
	if err == nil {
		defer g.comm.core.End()
		err = g.comm.core.RunHalo(ctx, halo, codec.Bytes(data))
	}
	return wrap("ExchangeHalo", err)
}

// IexchangeHalo starts an ExchangeHalo, which goes on while the program computes. Wait returns any error. Until
// then the program may read its block, but must leave alone the ghosts and write no cell that is another's ghost.
func IexchangeHalo[T any](ctx context.Context, g *Grid, data []T, box checkpoint.Box) Request {
	halo, err := beginHalo(g, data, box)
	if err != nil {
		return newRequest(p2p.Handle{}, err, isHalo)
	}
	defer g.comm.core.End()
	h, err := g.comm.core.StartHalo(ctx, halo, codec.Bytes(data))
	return newRequest(h, err, isHalo)
}

// beginHalo begins a collective, and returns its plan. That is nil if the call has been marked as invalid.
func beginHalo[T any](g *Grid, data []T, box checkpoint.Box) (halo *comm.Halo, err error) {
	if g == nil {
		return nil, errNilGrid
	}
	call, err := beginCall[T](g.comm, coll.Alltoall, 0)
	if err == nil && call.Invalid == nil {
		halo, call.Invalid = g.halo(box, len(data), codec.SizeOf[T]())
	}
	return halo, err
}

var errNilGrid = errors.New("the grid is nil")

// A plannedHalo is a halo exchange, with the arguments that it suits.
type plannedHalo struct {
	*comm.Halo
	box              checkpoint.Box
	length, elemSize int
}

// maxPlans is how many plans a grid keeps. It is enough for a few fields on each level of a multigrid solver.
const maxPlans = 64

// halo returns the plan for a box in a slice of that length, and makes it on first use. The communicator's lock
// for collectives guards the grid's plans.
func (g *Grid) halo(box checkpoint.Box, length, elemSize int) (*comm.Halo, error) {
	for i := range g.plans {
		p := &g.plans[i]
		if p.length == length && p.elemSize == elemSize && slices.Equal(p.box.Shape, box.Shape) &&
			slices.Equal(p.box.Ghost, box.Ghost) && sameBlock(p.box, box) {
			return p.Halo, nil
		}
	}
	if err := checkData(length, box); err != nil {
		return nil, err
	}
	own, err := g.box(0, box.Shape)
	if err != nil {
		return nil, err
	}
	if !sameBlock(own, box) {
		return nil, fmt.Errorf("the box has start %v and size %v, but on the grid %v rank %d has %v and %v; "+
			"make it with Grid.Box", slices.Clone(box.Start), slices.Clone(box.Size), g.dims, g.comm.Rank(),
			own.Start, own.Size)
	}
	own.Ghost = slices.Clone(box.Ghost)
	if len(g.plans) == maxPlans {
		g.plans = slices.Delete(g.plans, 0, 1)
	}
	halo := g.planHalo(own, elemSize)
	g.plans = append(g.plans, plannedHalo{halo, own, length, elemSize})
	return halo, nil
}

func sameBlock(a, b checkpoint.Box) bool {
	return slices.Equal(a.Start, b.Start) && slices.Equal(a.Size, b.Size)
}
