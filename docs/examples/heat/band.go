package main

import (
	"context"
	"math"

	"github.com/mca/mca/framework/mpi"
)

// A band is one rank's rows of the plate. Beyond the plate's edge it is always cold.
type band struct {
	size, first, rows int
	up, down          int // These are the neighbouring ranks.
	cells, next       []float64
	above, below      []float64 // These are copies of the neighbours' edge rows, the halo.
}

func newBand(world *mpi.Comm, size int) *band {
	b := &band{size: size, up: mpi.NoRank, down: mpi.NoRank}
	b.above, b.below = make([]float64, size), make([]float64, size)
	b.first, b.rows = mpi.Block(size, world.Size(), world.Rank())
	if b.rows > 0 && b.first > 0 {
		b.up = world.Rank() - 1
	}
	if b.first+b.rows < size {
		b.down = world.Rank() + 1
	}
	b.cells, b.next = make([]float64, b.rows*size), make([]float64, b.rows*size)
	for i := range b.cells {
		x, y := 100*(i%size)/size, 100*(b.first+i/size)/size
		for _, spot := range []struct{ x, y, radius, heat int }{{30, 30, 15, 100}, {70, 45, 9, 140}, {45, 75, 12, 80}} {
			if dx, dy := x-spot.x, y-spot.y; dx*dx+dy*dy <= spot.radius*spot.radius {
				b.cells[i] = float64(spot.heat)
			}
		}
	}
	return b
}

func (b *band) row(y int) []float64 {
	switch y {
	case -1:
		return b.above
	case b.rows:
		return b.below
	}
	return b.cells[y*b.size:][:b.size]
}

// exchange sends this rank's edge rows to its neighbours, and receives theirs.
func (b *band) exchange(ctx context.Context, world *mpi.Comm) error {
	return mpi.WaitAll(
		mpi.Irecv(ctx, world, b.above, b.up, 0),
		mpi.Irecv(ctx, world, b.below, b.down, 0),
		mpi.Isend(ctx, world, b.row(0), b.up, 0),
		mpi.Isend(ctx, world, b.row(b.rows-1), b.down, 0),
	)
}

// advance replaces each cell by the mean of itself and its four neighbours.
func (b *band) advance() {
	for y := range b.rows {
		relax(b.next[y*b.size:][:b.size], b.row(y-1), b.row(y), b.row(y+1))
	}
	b.cells, b.next = b.next, b.cells
}

func relax(out, above, row, below []float64) {
	last := len(out) - 1
	above, row, below = above[:len(out)], row[:len(out)], below[:len(out)]
	left, here := 0.0, row[0]
	for x, right := range row[1:] {
		out[x] = 0.2 * (above[x] + below[x] + left + here + right)
		left, here = here, right
	}
	out[last] = 0.2 * (above[last] + below[last] + left + here)
}

func (b *band) hottest() (heat float64) {
	for _, cell := range b.cells {
		heat = max(heat, cell)
	}
	return heat
}

// checksum mixes each cell's bits with its position on the plate. It adds integers, whose sum does not
// depend on how the cells are divided among the ranks, as a sum of floats would.
func (b *band) checksum() (sum uint64) {
	for i, cell := range b.cells {
		h := (math.Float64bits(cell) ^ uint64(b.first*b.size+i)) * 0x9e3779b97f4a7c15
		sum += h ^ h>>29
	}
	return sum
}
