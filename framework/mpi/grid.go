package mpi

import (
	"context"
	"fmt"
	"slices"

	"github.com/mca/mca/framework/internal/grid"
)

// Block cuts total items into parts blocks whose lengths differ by one at most,
// the longer first, and returns where block i starts and how long it is.
func Block(total, parts, i int) (offset, count int) {
	count, extra := total/parts, total%parts
	offset = i*count + min(i, extra)
	if i < extra {
		count++
	}
	return offset, count
}

// A Grid arranges a communicator's ranks in a Cartesian grid, the last dimension varying fastest.
type Grid struct {
	comm     *Comm
	dims     []int
	periodic []bool
	plans    []plannedHalo
}

// NewGrid returns a grid with the given extents. An extent of 0 is chosen so
// that the grid is as nearly square as it can be. periodic says which
// dimensions wrap around, and may be nil. It does not communicate.
func NewGrid(c *Comm, dims []int, periodic []bool) (*Grid, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("NewGrid", err)
	}
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	if len(periodic) != len(dims) {
		return nil, fmt.Errorf("mpi.NewGrid: there are %d dimensions, but periodic has %d", len(dims), len(periodic))
	}
	filled, ok := grid.Fill(c.Size(), dims)
	if !ok {
		return nil, fmt.Errorf("mpi.NewGrid: %d ranks do not fill a grid of %v", c.Size(), dims)
	}
	return &Grid{comm: c, dims: filled, periodic: slices.Clone(periodic)}, nil
}

// Dims returns the grid's extents.
func (g *Grid) Dims() []int { return slices.Clone(g.dims) }

// Coords returns where a rank is.
func (g *Grid) Coords(rank int) []int { return grid.Grid{Dims: g.dims}.Coords(rank) }

// Rank returns the rank at one coordinate for each dimension, or NoRank beyond an edge that does not wrap.
func (g *Grid) Rank(coords ...int) int {
	if rank, ok := (grid.Grid{Dims: g.dims, Periodic: g.periodic}).Rank(coords); ok {
		return rank
	}
	return NoRank
}

// Shift returns the ranks that this one receives from and sends to, when all
// send distance steps along a dimension.
func (g *Grid) Shift(dim, distance int) (source, dest int) {
	behind, ahead := g.Coords(g.comm.Rank()), g.Coords(g.comm.Rank())
	behind[dim] -= distance
	ahead[dim] += distance
	return g.Rank(behind...), g.Rank(ahead...)
}

// Line returns a communicator of the ranks that differ from this one only along
// a dimension, such as its row or its column. It is collective.
func (g *Grid) Line(ctx context.Context, dim int) (*Comm, error) {
	start := g.Coords(g.comm.Rank())
	start[dim] = 0
	return g.comm.Split(ctx, g.Rank(start...), g.comm.Rank())
}
