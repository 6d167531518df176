package libmpi

import (
	"cmp"
	"math"

	"github.com/mca/mca/framework/internal/grid"
)

// A cartesian is a grid of ranks.
type cartesian struct{ grid.Grid }

func (*cartesian) kind() int { return cartTopology }

func (t *cartesian) neighbors(rank int) (sources, destinations []int) {
	for dim := range t.Dims {
		sources = append(sources, t.shifted(rank, dim, -1), t.shifted(rank, dim, 1))
	}
	return sources, sources
}

func (t *cartesian) shifted(rank, dim, distance int) int {
	if peer, ok := t.Shifted(rank, dim, distance); ok {
		return peer
	}
	return procNull
}

func (c *Comm) cartesian() (*cartesian, error) { return topologyOf[*cartesian](c, "Cartesian") }

func loadDims(dims Ints, n int) ([]int, error) {
	if n < 0 {
		return nil, errorf(errDims, "the number of dimensions is %d, which is negative", n)
	}
	return dims.load("the array of dimensions", n)
}

// loadCartesian returns a grid and its number of ranks.
func loadCartesian(n int, dims, periods Ints) (t *cartesian, size int, err error) {
	t, size = new(cartesian), 1
	if t.Dims, err = loadDims(dims, n); err != nil {
		return nil, 0, err
	}
	flags, err := periods.load("the array of periods", n)
	if err != nil {
		return nil, 0, err
	}
	for dim, extent := range t.Dims {
		if extent < 0 {
			return nil, 0, errorf(errDims, "dimension %d is %d, which is negative", dim, extent)
		}
		size, t.Periodic = min(size*extent, math.MaxInt32), append(t.Periodic, flags[dim] != 0)
	}
	return t, size, nil
}

// CartCreate is MPI_Cart_create.
func CartCreate(c *Comm, ndims int, dims, periods Ints, _ bool) (cart Handle, err error) {
	t, size, err := loadCartesian(ndims, dims, periods)
	if err != nil {
		return 0, err
	}
	return c.arrange(size, t)
}

// CartMap is MPI_Cart_map.
func CartMap(c *Comm, ndims int, dims, periods Ints) (newrank int, err error) {
	_, size, err := loadCartesian(ndims, dims, periods)
	if err != nil {
		return 0, err
	}
	return c.placeAmong(size)
}

// DimsCreate is MPI_Dims_create.
func DimsCreate(nnodes, ndims int, dims Ints) error {
	given, err := loadDims(dims, ndims)
	if err != nil {
		return err
	}
	filled, ok := grid.Fill(nnodes, given)
	if !ok {
		return errorf(errDims, "%d ranks do not fill a grid of %v", nnodes, given)
	}
	return dims.store("the array of dimensions", filled)
}

// CartdimGet is MPI_Cartdim_get.
func CartdimGet(c *Comm) (ndims int, err error) {
	t, err := c.cartesian()
	if err != nil {
		return 0, err
	}
	return len(t.Dims), nil
}

// CartGet is MPI_Cart_get.
func CartGet(c *Comm, maxdims int, dims, periods, coords Ints) error {
	if err := CartCoords(c, c.group.rank, maxdims, coords); err != nil {
		return err
	}
	t, _ := c.cartesian()
	flags := make([]int, len(t.Dims))
	for dim, periodic := range t.Periodic {
		if periodic {
			flags[dim] = 1
		}
	}
	return cmp.Or(dims.store("the array of dimensions", t.Dims), periods.store("the array of periods", flags))
}

// CartCoords is MPI_Cart_coords.
func CartCoords(c *Comm, rank, maxdims int, coords Ints) error {
	t, err := c.cartesian()
	if err = cmp.Or(err, c.group.checkRank(rank)); err != nil {
		return err
	}
	if maxdims < len(t.Dims) {
		return errorf(errArg, "there is room for %d dimensions, but the grid has %d", maxdims, len(t.Dims))
	}
	return coords.store("the array of coordinates", t.Coords(rank))
}

// CartRank is MPI_Cart_rank.
func CartRank(c *Comm, coords Ints) (rank int, err error) {
	t, err := c.cartesian()
	if err != nil {
		return 0, err
	}
	at, err := coords.load("the array of coordinates", len(t.Dims))
	if err != nil {
		return 0, err
	}
	rank, ok := t.Rank(at)
	if !ok {
		return 0, errorf(errArg, "the coordinates %v are outside the grid of %v", at, t.Dims)
	}
	return rank, nil
}

// CartShift is MPI_Cart_shift.
func CartShift(c *Comm, dim, distance int) (source, dest int, err error) {
	t, err := c.cartesian()
	if err != nil {
		return 0, 0, err
	}
	if uint(dim) >= uint(len(t.Dims)) {
		return 0, 0, errorf(errArg, "the direction is %d, but the grid has %d dimensions", dim, len(t.Dims))
	}
	return t.shifted(c.group.rank, dim, -distance), t.shifted(c.group.rank, dim, distance), nil
}

// CartSub is MPI_Cart_sub.
func CartSub(c *Comm, remain Ints) (sub Handle, err error) {
	t, err := c.cartesian()
	if err != nil {
		return 0, err
	}
	kept, err := remain.load("the array of remaining dimensions", len(t.Dims))
	if err != nil {
		return 0, err
	}
	part, color := new(cartesian), 0
	for dim, at := range t.Coords(c.group.rank) {
		if kept[dim] != 0 {
			part.Dims, part.Periodic = append(part.Dims, t.Dims[dim]), append(part.Periodic, t.Periodic[dim])
		} else {
			color = color*t.Dims[dim] + at
		}
	}
	if len(part.Dims) == 0 && c.group.rank > 0 {
		color = -1 // As in MPICH, there is only one grid of no dimensions.
	}
	core, err := c.local.Split(ctx, color, 0)
	if err != nil {
		return 0, err
	}
	return c.derive(core, part), nil
}
