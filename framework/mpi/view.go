package mpi

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/layout"
	"github.com/mca/mca/framework/internal/p2p"
)

// A View names some elements of a slice, in an order. It matches a plain slice, or another view, element for
// element. One that does not fit its slice is an error when it is used. A view may be used any number of times,
// and the zero View is empty.
type View[T any] struct {
	data layout.Buffer
	err  error
}

// viewOf places a layout, which is known to fit, in buf.
func viewOf[T any](buf []T, l layout.Layout) View[T] {
	if codec.SizeOf[T]() == 0 {
		return View[T]{}
	}
	data, ok := l.In(codec.Bytes(buf))
	if !ok {
		return badView[T]("the view has too many elements")
	}
	return View[T]{data: data}
}

func badView[T any](format string, args ...any) View[T] {
	return View[T]{err: fmt.Errorf(format, args...)}
}

// Strided returns a view of count runs of length elements. The first starts at offset, and each of the others
// stride elements after the start of the one before. The stride may be negative.
func Strided[T any](buf []T, offset, count, length, stride int) View[T] {
	if count < 0 || length < 0 {
		return badView[T]("the Strided view has count %d and length %d, but neither may be negative", count, length)
	}
	cells := layout.Contiguous(length).Repeat(count, stride).Shift(offset)
	if low, high := cells.Bounds(); !cells.Valid() || low < 0 || high > len(buf) {
		return badView[T]("the Strided view with offset %d, count %d, length %d and stride %d "+
			"does not fit its slice of %d elements", offset, count, length, stride, len(buf))
	}
	if cells.Size() == 0 {
		return View[T]{}
	}
	size := codec.SizeOf[T]()
	return viewOf(buf, layout.Contiguous(length*size).Repeat(count, stride*size).Shift(offset*size))
}

// Subarray returns a view of a block of the row-major array that buf starts with. The array has the given shape,
// and the block has the given size and its first element at the index start.
func Subarray[T any](buf []T, shape, start, size []int) View[T] {
	if err := checkBlock(shape, start, size); err != nil {
		return badView[T]("the Subarray view %w", err)
	}
	if cells, ok := volume(shape); !ok || cells > len(buf) {
		return badView[T]("the Subarray view's shape %v does not fit its slice of %d elements",
			slices.Clone(shape), len(buf))
	}
	return viewOf(buf, blockLayout(codec.SizeOf[T](), shape, start, size))
}

// Indexed returns a view of runs in any order: lengths[i] elements from offsets[i]. It keeps neither slice.
func Indexed[T any](buf []T, offsets, lengths []int) View[T] {
	if len(offsets) != len(lengths) {
		return badView[T]("the Indexed view has %d offsets, but %d lengths", len(offsets), len(lengths))
	}
	var runs layout.List
	size := codec.SizeOf[T]()
	for i, offset := range offsets {
		length := lengths[i]
		if length < 0 || length > 0 && (offset < 0 || length > len(buf)-offset) {
			return badView[T]("run %d of the Indexed view, with offset %d and length %d, "+
				"does not fit its slice of %d elements", i, offset, length, len(buf))
		}
		runs.Add(layout.Contiguous(length * size).Shift(offset * size))
	}
	return viewOf(buf, runs.Layout())
}

// check is checkTyped for a call that takes the view.
func (v *View[T]) check(c *Comm) error {
	if err := checkTyped[T](c); err != nil {
		return err
	}
	return v.err
}

// SendView is Send for a view. A large one is packed in pieces as it travels.
func SendView[T any](ctx context.Context, c *Comm, v View[T], dest, tag int) error {
	if err := v.check(c); err != nil {
		return wrap("SendView", err)
	}
	return wrap("SendView", c.core.SendBuffer(ctx, &v.data, reflect.TypeFor[T](), dest, tag, p2p.Standard))
}

// RecvView is Recv for a view. A short message fills the view's first elements, and leaves the others alone.
func RecvView[T any](ctx context.Context, c *Comm, v View[T], source, tag int) (Status, error) {
	if err := v.check(c); err != nil {
		return noMessage, wrap("RecvView", err)
	}
	s, err := c.core.RecvBuffer(ctx, &v.data, reflect.TypeFor[T](), source, tag)
	return typedStatus("RecvView", s, err, codec.SizeOf[T]())
}

// IsendView starts a SendView. Wait returns any error. The elements outside the view stay free for other uses.
func IsendView[T any](ctx context.Context, c *Comm, v View[T], dest, tag int) Request {
	if err := v.check(c); err != nil {
		return newRequest(p2p.Handle{}, err, isSendView)
	}
	h, err := c.core.IsendBuffer(ctx, &v.data, reflect.TypeFor[T](), dest, tag, p2p.Standard)
	return newRequest(h, err, isSendView)
}

// IrecvView starts a RecvView. Wait returns any error. The elements outside the view stay free for other uses.
func IrecvView[T any](ctx context.Context, c *Comm, v View[T], source, tag int) Request {
	if err := v.check(c); err != nil {
		return newRequest(p2p.Handle{}, err, isBadRecvView)
	}
	h, err := c.core.IrecvBuffer(ctx, &v.data, source, tag)
	if err != nil {
		return newRequest(h, err, isBadRecvView)
	}
	r := newRequest(h, nil, codec.SizeOf[T]())
	if h.Valid() && c.core.Checking() {
		data := v.data // Only this copy moves to the heap.
		r.check = new(sync.OnceValue(func() error {
			s, err := h.Wait()
			return c.core.CheckBufferType(&data, reflect.TypeFor[T](), s, err)
		}))
	}
	return r
}
