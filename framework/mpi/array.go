package mpi

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/checkpoint/npy"
	"github.com/mca/mca/framework/internal/layout"
	"github.com/mca/mca/framework/internal/tracer"
)

// WriteArray writes a global array as one NumPy .npy file. It is collective: each rank gives its block, and the
// blocks must cover the array exactly once. Ghosts are left out.
//
// The file appears whole or not at all, and an older one stays until then. It is written where rank 0 sees path,
// so the hosts need not share a filesystem. If the call fails on one rank, it fails on all.
//
// T is a number or a bool, an array, whose dimensions follow the box's, or a struct, which becomes a structured type.
func WriteArray[T any](ctx context.Context, c *Comm, path string, data []T, box checkpoint.Box) error {
	fork, err := c.forkAs("WriteArray")
	if err != nil {
		return wrap("WriteArray", err)
	}
	a, invalid := newArray(data, box)
	defer c.core.Trace(writeArrayCall, NoRank, a.blockSize)()
	return wrap("WriteArray", a.write(ctx, fork, path, invalid))
}

// ReadArray fills each rank's block from a .npy file that has the global array, and leaves the ghosts alone. It is
// collective, and every rank must see the file. The blocks may overlap, and need not cover the array.
//
// The file must have the box's Shape and the type that WriteArray gives T, and may be in Fortran order. Numbers may
// have either byte order. If the file does not suit one rank, the call fails on all, and changes no data.
func ReadArray[T any](ctx context.Context, c *Comm, path string, data []T, box checkpoint.Box) error {
	fork, err := c.forkAs("ReadArray")
	if err != nil {
		return wrap("ReadArray", err)
	}
	a, invalid := newArray(data, box)
	defer c.core.Trace(readArrayCall, NoRank, a.blockSize)()
	return wrap("ReadArray", a.read(ctx, fork, path, invalid))
}

var (
	writeArrayCall = tracer.NewCall("WriteArray")
	readArrayCall  = tracer.NewCall("ReadArray")
)

// forkAs returns a communicator whose collectives all count as one call on c, of that name.
func (c *Comm) forkAs(call string) (*Comm, error) {
	if c == nil {
		return nil, errNil
	}
	core, err := c.core.ForkAs(call)
	return c.derived(core), err
}

// An array is a rank's part of a global array as its file has it: the dimensions of the elements are the array's own.
type array struct {
	header npy.Header
	box    checkpoint.Box
	cell   reflect.Type // It is not an array type.
	data   []byte

	blockSize int // It counts the bytes of data that are not ghosts.
}

func newArray[T any](data []T, box checkpoint.Box) (a array, err error) {
	if err := checkData(len(data), box); err != nil {
		return a, err
	}
	a.cell = reflect.TypeFor[T]()
	if a.header, err = npy.HeaderFor(a.cell, box.Shape); err != nil {
		return a, err
	}
	for a.cell.Kind() == reflect.Array {
		a.cell = a.cell.Elem()
	}
	extents := a.header.Shape[len(box.Shape):]
	zeros := make([]int, len(extents))
	a.data, a.box = codec.Bytes(data), checkpoint.Box{
		Shape: a.header.Shape, Start: slices.Concat(box.Start, zeros), Size: slices.Concat(box.Size, extents),
		Ghost: slices.Concat(ghosts(box), zeros),
	}
	if _, ok := volume(append([]int{a.cellSize()}, a.box.Shape...)); !ok {
		return a, fmt.Errorf("an array of the shape %v is too large for a file", a.box.Shape)
	}
	a.blockSize = a.block(false).Size()
	return a, nil
}

func (a *array) cellSize() int { return int(a.cell.Size()) }

// size returns the bytes of the global array.
func (a *array) size() int {
	cells, _ := volume(a.box.Shape)
	return cells * a.cellSize()
}

// block returns the rank's block, without its ghosts, in row-major or in Fortran order.
func (a *array) block(fortranOrder bool) *layout.Buffer {
	cells := blockLayout(a.cellSize(), heldShape(a.box), a.box.Ghost, a.box.Size)
	if first, _ := cells.Bounds(); fortranOrder {
		cells = layout.Contiguous(a.cellSize()).Shift(first)
		for d, stride := range a.box.Strides() {
			cells = cells.Repeat(a.box.Size[d], stride*a.cellSize())
		}
	}
	block, _ := cells.In(a.data) // It fits, since newArray has checked the length.
	return &block
}

// agree ends a step that may have failed on some ranks. It returns this rank's error, or else the lowest rank's.
func agree(ctx context.Context, c *Comm, mine error) error {
	failed, text := c.Size(), ""
	if mine != nil {
		failed, text = c.Rank(), mine.Error()
	}
	failed, err := AllreduceValue(ctx, c, failed, Min)
	if err != nil || failed == c.Size() {
		return err
	}
	if text, err = BcastValue(ctx, c, text, failed); err != nil {
		return err
	}
	return cmp.Or(mine, fmt.Errorf("on rank %d: %s", failed, text))
}
