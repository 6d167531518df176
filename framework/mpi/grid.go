package mpi

import (
	"context"
	"fmt"
	"slices"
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
	rest, unset := c.Size(), 0
	for _, extent := range dims {
		switch {
		case extent == 0:
			unset++
		case extent > 0 && rest%extent == 0:
			rest /= extent
		default:
			rest = 0
		}
	}
	chosen, ok := factor(rest, unset, rest)
	if !ok {
		return nil, fmt.Errorf("mpi.NewGrid: %d ranks do not fill a grid of %v", c.Size(), dims)
	}
	g := &Grid{comm: c, dims: slices.Clone(dims), periodic: slices.Clone(periodic)}
	for i, extent := range dims {
		if extent == 0 {
			g.dims[i], chosen = chosen[0], chosen[1:]
		}
	}
	return g, nil
}

// factor splits n into count descending factors of at most limit, and makes the first as small as it can.
func factor(n, count, limit int) ([]int, bool) {
	if count == 0 {
		return nil, n == 1
	}
	for first := 1; first <= min(n, limit); first++ {
		if n%first == 0 {
			if rest, ok := factor(n/first, count-1, first); ok {
				return append([]int{first}, rest...), true
			}
		}
	}
	return nil, false
}

// Dims returns the grid's extents.
func (g *Grid) Dims() []int { return slices.Clone(g.dims) }

// Coords returns where a rank is.
func (g *Grid) Coords(rank int) []int {
	coords := make([]int, len(g.dims))
	for i, extent := range slices.Backward(g.dims) {
		coords[i], rank = rank%extent, rank/extent
	}
	return coords
}

// Rank returns the rank at one coordinate for each dimension, or NoRank beyond an edge that does not wrap.
func (g *Grid) Rank(coords ...int) int {
	rank := 0
	for i, extent := range g.dims {
		at := (coords[i]%extent + extent) % extent
		if at != coords[i] && !g.periodic[i] {
			return NoRank
		}
		rank = rank*extent + at
	}
	return rank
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
