package checkpoint

import (
	"fmt"
	"slices"
)

// A Box is one rank's block of a global row-major array. Each slice has one entry for each dimension.
//
// The rank holds the block in a row-major slice of its own, with Ghost[d] more cells at each end of dimension d.
// Those ghosts are for copies of the cells next to the block.
type Box struct {
	Shape []int // It has the extents of the global array.
	Start []int // It is the global index of the block's first cell.
	Size  []int // It has the extents of the block, without its ghosts.
	Ghost []int // It may be nil if there are no ghosts.
}

func (b Box) ghost(d int) int {
	if len(b.Ghost) == 0 {
		return 0
	}
	return b.Ghost[d]
}

// Len returns the number of elements to allocate, ghosts included.
func (b Box) Len() int {
	n := 1
	for d, size := range b.Size {
		n *= size + 2*b.ghost(d)
	}
	return n
}

// Index returns where a cell is in the rank's slice. In each dimension 0 is the block's first cell, and -1 a
// ghost. It panics unless there is one index for each dimension, within the block or its ghosts.
func (b Box) Index(i ...int) int {
	if len(i) != len(b.Size) {
		panic(fmt.Sprintf("checkpoint.Box.Index: %d indices for %d dimensions", len(i), len(b.Size)))
	}
	at := 0
	for d, size := range b.Size {
		ghost := b.ghost(d)
		if i[d] < -ghost || i[d] >= size+ghost {
			panic(fmt.Sprintf("checkpoint.Box.Index: index %d of dimension %d is out of range [%d:%d]",
				i[d], d, -ghost, size+ghost))
		}
		at = at*(size+2*ghost) + ghost + i[d]
	}
	return at
}

// Strides returns how far apart neighbouring cells are in the rank's slice, along each dimension.
func (b Box) Strides() []int {
	strides, stride := make([]int, len(b.Size)), 1
	for d, size := range slices.Backward(b.Size) {
		strides[d] = stride
		stride *= size + 2*b.ghost(d)
	}
	return strides
}
