package mpi

import (
	"fmt"
	"math"
	"slices"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/layout"
)

// The errors in this file clone the slices that they print, so that a caller's literals can stay on its stack.

// Box returns this rank's block of a global array of the given shape, with ghost more cells at each end of each of
// the grid's dimensions. Those are cut as Block cuts them, so a block may be empty. Any further dimensions stay
// whole, and have no ghosts. It does not communicate.
func (g *Grid) Box(ghost int, shape ...int) (checkpoint.Box, error) {
	box, err := g.box(ghost, shape)
	return box, wrap("Grid.Box", err)
}

func (g *Grid) box(ghost int, shape []int) (checkpoint.Box, error) {
	box := checkpoint.Box{
		Shape: slices.Clone(shape), Start: make([]int, len(shape)), Size: slices.Clone(shape),
		Ghost: make([]int, len(shape)),
	}
	if len(shape) < len(g.dims) {
		return checkpoint.Box{}, fmt.Errorf("the shape %v has fewer dimensions than the grid %v", box.Shape, g.dims)
	}
	for d, at := range g.Coords(g.comm.Rank()) {
		box.Start[d], box.Size[d] = Block(shape[d], g.dims[d], at)
		box.Ghost[d] = ghost
	}
	if err := checkBox(box); err != nil {
		return checkpoint.Box{}, err
	}
	return box, nil
}

// maxCells is more than any array has, and leaves room to add a few of its extents.
const maxCells = math.MaxInt / 8

// volume returns the product of some extents, or false if that is above maxCells.
func volume(extents []int) (cells int, ok bool) {
	if slices.Contains(extents, 0) {
		return 0, true
	}
	cells = 1
	for _, extent := range extents {
		if extent > maxCells/cells {
			return 0, false
		}
		cells *= extent
	}
	return cells, true
}

// checkBlock returns an error unless a block lies within its array. The error's text lacks a subject.
func checkBlock(shape, start, size []int) error {
	if len(start) != len(shape) || len(size) != len(shape) {
		return fmt.Errorf("has %d dimensions in its shape, but %d in its start and %d in its size",
			len(shape), len(start), len(size))
	}
	for d, extent := range shape {
		if extent < 0 || extent > maxCells {
			return fmt.Errorf("has the shape %v, of which %d is out of range", slices.Clone(shape), extent)
		}
		if start[d] < 0 || size[d] < 0 || size[d] > extent-start[d] {
			return fmt.Errorf("with start %v and size %v does not fit its shape %v in dimension %d",
				slices.Clone(start), slices.Clone(size), slices.Clone(shape), d)
		}
	}
	return nil
}

// checkBox returns an error unless a box makes sense, and its Len does not overflow.
func checkBox(box checkpoint.Box) error {
	if err := checkBlock(box.Shape, box.Start, box.Size); err != nil {
		return fmt.Errorf("the box %w", err)
	}
	if len(box.Ghost) > 0 && len(box.Ghost) != len(box.Shape) {
		return fmt.Errorf("the box has %d dimensions in its shape, but %d in its ghosts", len(box.Shape), len(box.Ghost))
	}
	if slices.ContainsFunc(box.Ghost, func(ghost int) bool { return ghost < 0 || ghost > maxCells }) {
		return fmt.Errorf("the box's ghosts %v are out of range", slices.Clone(box.Ghost))
	}
	_, globalOK := volume(box.Shape)
	if _, localOK := volume(heldShape(box)); !globalOK || !localOK {
		return fmt.Errorf("the box of the shape %v has too many cells", slices.Clone(box.Shape))
	}
	return nil
}

// checkData returns an error unless the box makes sense, and a slice of that length holds it.
func checkData(length int, box checkpoint.Box) error {
	if err := checkBox(box); err != nil {
		return err
	}
	if length != box.Len() {
		return fmt.Errorf("wrong buffer length: data has %d elements, but the box of size %v with ghosts %v needs %d",
			length, slices.Clone(box.Size), slices.Clone(box.Ghost), box.Len())
	}
	return nil
}

// ghosts returns the box's Ghost, with zeros in place of nil.
func ghosts(box checkpoint.Box) []int {
	if len(box.Ghost) == 0 {
		return make([]int, len(box.Shape))
	}
	return box.Ghost
}

// heldShape returns the shape of the array that the rank holds: its block and the ghosts around it.
func heldShape(box checkpoint.Box) []int {
	shape := slices.Clone(box.Size)
	for d, ghost := range box.Ghost {
		shape[d] += 2 * ghost
	}
	return shape
}

// blockLayout returns the layout of a block of a row-major array whose elements have that many bytes.
func blockLayout(elemSize int, shape, start, size []int) layout.Layout {
	return layout.Subarray(layout.Contiguous(elemSize), elemSize, shape, start, size)
}
