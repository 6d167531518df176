// Package grid owns the arithmetic of Cartesian grids of ranks, for packages mpi and libmpi.
package grid

import "slices"

// A Grid numbers its ranks with the last dimension varying fastest.
type Grid struct {
	Dims     []int
	Periodic []bool
}

// Coords returns where a rank is.
func (g Grid) Coords(rank int) []int {
	coords := make([]int, len(g.Dims))
	for i, extent := range slices.Backward(g.Dims) {
		coords[i], rank = rank%extent, rank/extent
	}
	return coords
}

// Rank returns the rank at the coordinates, or false beyond an edge that does not wrap.
func (g Grid) Rank(coords []int) (rank int, ok bool) {
	for i, extent := range g.Dims {
		at := (coords[i]%extent + extent) % extent
		if at != coords[i] && !g.Periodic[i] {
			return 0, false
		}
		rank = rank*extent + at
	}
	return rank, true
}

// Shifted is Rank for the place that lies some steps from a rank along a dimension.
func (g Grid) Shifted(rank, dim, steps int) (int, bool) {
	coords := g.Coords(rank)
	coords[dim] += steps
	return g.Rank(coords)
}

// Fill returns dims with each 0 replaced, so that the grid has n ranks and is as nearly square as it can be.
// It returns false if there is no such grid.
func Fill(n int, dims []int) ([]int, bool) {
	unset := 0
	for _, extent := range dims {
		switch {
		case extent == 0:
			unset++
		case extent > 0 && n%extent == 0:
			n /= extent
		default:
			return nil, false
		}
	}
	chosen, ok := factor(n, unset, divisors(n))
	if !ok {
		return nil, false
	}
	filled := slices.Clone(dims)
	for i, extent := range dims {
		if extent == 0 {
			filled[i], chosen = chosen[0], chosen[1:]
		}
	}
	return filled, true
}

// divisors returns those of n in ascending order.
func divisors(n int) (all []int) {
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			all = append(all, d, n/d)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// factor splits n into count descending factors from the ascending candidates, and makes the first as small as it can.
func factor(n, count int, candidates []int) ([]int, bool) {
	if count == 0 || n == 1 {
		return slices.Repeat([]int{1}, count), n == 1
	}
	for i, first := range candidates {
		if first > 1 && n%first == 0 && reaches(first, count, n) {
			if rest, ok := factor(n/first, count-1, candidates[:i+1]); ok {
				return append([]int{first}, rest...), true
			}
		}
	}
	return nil, false
}

// reaches reports whether base to the power of exponent is at least n.
func reaches(base, exponent, n int) bool {
	for ; exponent > 0 && n > 1; exponent-- {
		n = (n + base - 1) / base
	}
	return n == 1
}
