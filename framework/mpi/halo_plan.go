package mpi

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/layout"
)

// A halo is planned one dimension at a time. Along each, the cells that a rank holds are cut into segments that have
// one owner. A choice of one segment for each dimension is then a region with one owner. Every region goes
// straight from its owner to its holder, so an exchange has one round and needs nothing of the program meanwhile.
// All regions between two ranks make one message, in which both list them in the holder's order.

// A segment is some consecutive cells along one dimension.
type segment struct {
	peer   int // It is the coordinate of the owner for the holder, and of the holder for the owner.
	start  int // It is an index in this rank's slice, where 0 is the first ghost.
	length int
	ghost  bool // The holder has the cells as ghosts.
}

// An axis is one dimension of an array, and of the grid that it is cut over.
type axis struct {
	cells, parts, ghost int
	periodic            bool
}

// owner returns the coordinate whose Block has a cell.
func (a axis) owner(cell int) int {
	return sort.Search(a.parts, func(at int) bool {
		start, size := Block(a.cells, a.parts, at)
		return cell < start+size
	})
}

// segments returns the segments that one coordinate holds, in order, as it sees them and as their owners do.
func (a axis) segments(holder int) (held, owned []segment) {
	start, size := Block(a.cells, a.parts, holder)
	first, end := start-a.ghost, start+size+a.ghost
	if !a.periodic || a.cells == 0 {
		first, end = max(first, 0), min(end, a.cells)
	}
	for at := first; at < end; {
		cell := (at%a.cells + a.cells) % a.cells
		owner := a.owner(cell)
		ownerStart, ownerSize := Block(a.cells, a.parts, owner)
		length, ghost := min(ownerStart+ownerSize-cell, end-at), at < start || at >= start+size
		held = append(held, segment{owner, at - start + a.ghost, length, ghost})
		owned = append(owned, segment{holder, cell - ownerStart + a.ghost, length, ghost})
		at += length
	}
	return held, owned
}

// plan returns the segments that a coordinate holds, and those that it owns for any holder.
func (a axis) plan(me int) (held, owned []segment) {
	for holder := range a.parts {
		theirs, owners := a.segments(holder)
		if holder == me {
			held = theirs
		}
		for i, s := range theirs {
			if s.peer == me {
				owned = append(owned, owners[i])
			}
		}
	}
	return held, owned
}

// planHalo returns the exchange for this rank's box, whose elements have that many bytes.
func (g *Grid) planHalo(box checkpoint.Box, elemSize int) *comm.Halo {
	axes, coords := make([]axis, len(box.Shape)), g.Coords(g.comm.Rank())
	held, owned := make([][]segment, len(axes)), make([][]segment, len(axes))
	for d, ghost := range ghosts(box) {
		axes[d] = axis{cells: box.Shape[d], parts: 1, ghost: ghost}
		me := 0
		if d < len(g.dims) {
			axes[d].parts, axes[d].periodic, me = g.dims[d], g.periodic[d], coords[d]
		}
		held[d], owned[d] = axes[d].plan(me)
	}
	return &comm.Halo{
		Recvs: regions(axes, held, heldShape(box), elemSize),
		Sends: regions(axes, owned, heldShape(box), elemSize),
		What: fmt.Sprintf("the shape %v, ghosts %v, the grid %v and periodic %v",
			box.Shape, ghosts(box), g.dims, g.periodic),
	}
}

// regions returns, for each peer, the regions of ghosts that the segments make in a slice of the given shape.
func regions(axes []axis, segments [][]segment, shape []int, elemSize int) (all []comm.Region) {
	byPeer := map[int][]layout.Layout{}
	start, size := make([]int, len(axes)), make([]int, len(axes))
	var choose func(d, peer int, ghost bool)
	choose = func(d, peer int, ghost bool) {
		if d < len(axes) {
			for _, s := range segments[d] {
				start[d], size[d] = s.start, s.length
				choose(d+1, peer*axes[d].parts+s.peer, ghost || s.ghost)
			}
		} else if ghost && elemSize > 0 {
			byPeer[peer] = append(byPeer[peer], blockLayout(elemSize, shape, start, size))
		}
	}
	choose(0, 0, false)
	for _, peer := range slices.Sorted(maps.Keys(byPeer)) {
		all = append(all, comm.Region{Peer: peer, Layout: layout.Concat(byPeer[peer]...)})
	}
	return all
}
