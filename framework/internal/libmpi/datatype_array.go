package libmpi

import (
	"cmp"
	"slices"
)

const (
	orderC       = 56 // MPI_ORDER_C
	orderFortran = 57 // MPI_ORDER_FORTRAN

	distributeBlock  = 121    // MPI_DISTRIBUTE_BLOCK
	distributeCyclic = 122    // MPI_DISTRIBUTE_CYCLIC
	distributeNone   = 123    // MPI_DISTRIBUTE_NONE
	defaultBlock     = -49767 // MPI_DISTRIBUTE_DFLT_DARG
)

// array publishes a part of an array of t. For each dimension, pick is given the typemap of one index in that
// dimension, and returns that of the indices that belong to the part.
func (t *Datatype) array(
	shape []int, order int, r recipe, pick func(d int, m typemap) (typemap, error),
) (Handle, error) {
	dimensions := slices.All(shape)
	switch {
	case len(shape) == 0:
		return 0, errorf(errDims, "the array has no dimensions")
	case order == orderC:
		dimensions = slices.Backward(shape)
	case order != orderFortran:
		return 0, errorf(errArg, "the order is %d, which is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order)
	}
	m := t.typemap
	for d, size := range dimensions {
		if size < 0 {
			return 0, errorf(errArg, "the array's size is %d in dimension %d", size, d)
		}
		picked, err := pick(d, m)
		if err != nil {
			return 0, err
		}
		m = picked.resized(0, times(size, m.ub-m.lb))
	}
	return t.derive(m).publish(r)
}

// span returns count copies from an index on.
func (m typemap) span(start, count int) typemap { return m.block(count).shift(times(start, m.ub-m.lb)) }

// TypeCreateSubarray is MPI_Type_create_subarray.
func TypeCreateSubarray(ndims int, sizes, subsizes, starts Ints, order int, old *Datatype) (newtype Handle, err error) {
	shape, shapeErr := sizes.load("the sizes", ndims)
	size, sizeErr := subsizes.load("the subsizes", ndims)
	start, startErr := starts.load("the starts", ndims)
	if err := cmp.Or(shapeErr, sizeErr, startErr); err != nil {
		return 0, err
	}
	r := newRecipe(combinerSubarray, old, ints(ndims), counts(slices.Concat(shape, size, start)...), ints(order))
	return old.array(shape, order, r, func(d int, m typemap) (typemap, error) {
		if size[d] < 0 || start[d] < 0 || start[d] > shape[d]-size[d] {
			return m, errorf(errArg, "in dimension %d, %d elements from %d on are no part of %d",
				d, size[d], start[d], shape[d])
		}
		return m.span(start[d], size[d]), nil
	})
}

// TypeCreateDarray is MPI_Type_create_darray.
func TypeCreateDarray(
	size, rank, ndims int, sizes, distributions, blocks, processes Ints, order int, old *Datatype,
) (newtype Handle, err error) {
	shape, shapeErr := sizes.load("the sizes", ndims)
	how, howErr := distributions.load("the distributions", ndims)
	block, blockErr := blocks.load("the distribution arguments", ndims)
	grid, gridErr := processes.load("the grid's sizes", ndims)
	if err := cmp.Or(shapeErr, howErr, blockErr, gridErr); err != nil {
		return 0, err
	}
	coords, product := make([]int, ndims), 1
	for d, n := range slices.Backward(grid) { // The grid is row-major, whatever the array's order.
		if n < 1 || product > size {
			product = -1
			break
		}
		coords[d], product = rank/product%n, product*n
	}
	switch {
	case product != size:
		return 0, errorf(errArg, "the grid %v does not have %d processes", grid, size)
	case rank < 0 || rank >= size:
		return 0, errorf(errRank, "the rank is %d, and the grid has %d processes", rank, size)
	}
	r := newRecipe(combinerDarray, old,
		ints(size, rank, ndims), counts(shape...), ints(slices.Concat(how, block, grid)...), ints(order))
	return old.array(shape, order, r, func(d int, m typemap) (typemap, error) {
		length, err := blockLength(how[d], block[d], shape[d], grid[d])
		if err != nil {
			return m, err
		}
		// Each round gives every process one block. The last round may stop short.
		round, first, extent := times(length, grid[d]), times(length, coords[d]), m.ub-m.lb
		rounds, rest := shape[d]/round, shape[d]%round
		var own union
		own.add(m.span(first, min(length, shape[d])).repeat(rounds, times(round, extent)))
		own.add(m.span(rounds*round+first, min(max(rest-first, 0), length)))
		return own.result(), nil
	})
}

// blockLength returns how many indices in a row go to one process, since every distribution is a cyclic one.
func blockLength(distribution, block, size, processes int) (int, error) {
	share := max((size+processes-1)/processes, 1)
	switch {
	case distribution == distributeNone:
		return max(size, 1), nil
	case distribution != distributeBlock && distribution != distributeCyclic:
		return 0, errorf(errArg, "%d is no distribution", distribution)
	case block == defaultBlock && distribution == distributeBlock:
		return share, nil
	case block == defaultBlock:
		return 1, nil
	case block < 1 || distribution == distributeBlock && block < share:
		return 0, errorf(errArg, "blocks of %d cannot distribute %d elements over %d processes", block, size, processes)
	}
	return block, nil
}
