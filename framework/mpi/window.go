package mpi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/window"
)

// A Window is memory that each rank of a communicator opens to the others, who read and write it with no call from
// its owner. Ranks are those of that communicator, and offsets count elements. All calls but Fence and Close are safe
// from any goroutine. A transfer or a lock with NoRank does nothing, but FetchAdd and CompareAndSwap refuse it.
//
// Accumulate, FetchAdd and CompareAndSwap are atomic with each other, for each element. Any other two accesses to an
// element, of which one writes, race unless the program orders them: with Fence, with a lock, or with a Flush
// followed by a message or an atomic call. That includes the owner's own use of its slice.
type Window[T any] struct{ core *window.Window }

// NewWindow opens mem to the ranks of c until Close. It is collective, and the lengths may differ. The ranks of one
// host reach memory from Alloc directly, which is many times faster.
func NewWindow[T any](ctx context.Context, c *Comm, mem []T) (*Window[T], error) {
	if err := c.usable(); err != nil {
		return nil, wrap("NewWindow", err)
	}
	elem := reflect.TypeFor[T]()
	operators := builtinsOf(elem)
	config := window.Config{Unit: codec.SizeOf[T](), Elem: elem, Operators: operators.lookup, Invalid: checkFlat(elem)}
	if config.Unit == 0 {
		config.Invalid = fmt.Errorf("element type %v has no size", elem)
	}
	if config.Invalid == nil {
		config.Memory = codec.Bytes(mem)
	}
	core, err := window.New(ctx, c.core, config)
	if err != nil {
		return nil, wrap("NewWindow", err)
	}
	return &Window[T]{core}, nil
}

var errNilWindow = errors.New("the window is nil")

// byteOffset returns an offset in bytes, or one that is outside every window.
func byteOffset[T any](offset int) int {
	if uint(offset) > uint(math.MaxInt/codec.SizeOf[T]()) {
		return -1
	}
	return offset * codec.SizeOf[T]()
}

// inElements makes the error of an access count in elements, as the caller does.
func inElements[T any](err error, offset int) error {
	if outside, ok := errors.AsType[*window.RangeError](err); ok {
		outside.Offset = offset
		outside.Length /= codec.SizeOf[T]()
		outside.Size /= codec.SizeOf[T]()
	}
	return err
}

// Put copies src into a rank's memory. src may be reused on return, but the copy has landed only after Flush,
// Fence or Unlock.
func (w *Window[T]) Put(ctx context.Context, src []T, rank, offset int) error {
	if w == nil {
		return wrap("Put", errNilWindow)
	}
	if rank == NoRank {
		return nil
	}
	if err := w.core.Put(ctx, codec.Bytes(src), rank, byteOffset[T](offset)); err != nil {
		return wrap("Put", inElements[T](err, offset))
	}
	return nil
}

// Get fills dst from a rank's memory.
func (w *Window[T]) Get(ctx context.Context, dst []T, rank, offset int) error {
	if w == nil {
		return wrap("Get", errNilWindow)
	}
	if rank == NoRank {
		return nil
	}
	if err := w.core.Get(ctx, codec.Bytes(dst), rank, byteOffset[T](offset)); err != nil {
		return wrap("Get", inElements[T](err, offset))
	}
	return nil
}

// Iget starts a Get. Wait returns any error.
func (w *Window[T]) Iget(ctx context.Context, dst []T, rank, offset int) Request {
	if w == nil {
		return newRequest(p2p.Handle{}, errNilWindow, isGet)
	}
	if rank == NoRank {
		return newRequest(p2p.Handle{}, nil, isGet)
	}
	h, err := w.core.Iget(ctx, codec.Bytes(dst), rank, byteOffset[T](offset))
	return newRequest(h, inElements[T](err, offset), isGet)
}

// Accumulate sets each element of a rank's memory to op(element, src), and lands as Put does. A built-in operator runs
// at the target. Any other runs here, and again if the element has changed meanwhile. So does a built-in that generic
// code has instantiated with its own type parameter, since Go hides which function that is.
func (w *Window[T]) Accumulate(ctx context.Context, src []T, rank, offset int, op Op[T]) error {
	switch {
	case w == nil:
		return wrap("Accumulate", errNilWindow)
	case rank == NoRank:
		return nil
	case op == nil:
		return wrap("Accumulate", errNoOp)
	}
	operator := window.Operator{Op: reducer[T](op), Elem: codec.SizeOf[T](), Code: op.code()}
	err := w.core.Accumulate(ctx, codec.Bytes(src), nil, rank, byteOffset[T](offset), operator)
	return wrap("Accumulate", inElements[T](err, offset))
}

// FetchAdd adds delta to one element of a rank's memory, and returns what that was. It has landed on return.
func FetchAdd[T Integer](ctx context.Context, w *Window[T], rank, offset int, delta T) (old T, err error) {
	if w == nil {
		return 0, wrap("FetchAdd", errNilWindow)
	}
	was, err := w.core.FetchAdd(ctx, rank, byteOffset[T](offset), codec.SizeOf[T](), uint64(delta))
	if err != nil {
		return 0, wrap("FetchAdd", inElements[T](err, offset))
	}
	return T(was), nil
}

// CompareAndSwap sets one element of a rank's memory to new if it equals old, and returns what it was. It has landed
// on return.
func CompareAndSwap[T Integer](ctx context.Context, w *Window[T], rank, offset int, old, new T) (was T, err error) {
	if w == nil {
		return 0, wrap("CompareAndSwap", errNilWindow)
	}
	word, err := w.core.CompareAndSwap(ctx, rank, byteOffset[T](offset), codec.SizeOf[T](), uint64(old), uint64(new))
	if err != nil {
		return 0, wrap("CompareAndSwap", inElements[T](err, offset))
	}
	return T(word), nil
}

// Flush returns when this rank's writes so far have landed.
func (w *Window[T]) Flush(ctx context.Context) error {
	if w == nil {
		return wrap("Flush", errNilWindow)
	}
	if err := w.core.Flush(ctx, window.All); err != nil {
		return wrap("Flush", err)
	}
	return nil
}

// Fence returns when all ranks have called it, and all their writes have landed.
func (w *Window[T]) Fence(ctx context.Context) error {
	if w == nil {
		return wrap("Fence", errNilWindow)
	}
	return wrap("Fence", w.core.Fence(ctx))
}

// Lock takes the lock on a rank's memory, in its turn. It keeps out only those who ask for the lock, be they ranks or
// this rank's other goroutines. No lock may be held at a safe point.
func (w *Window[T]) Lock(ctx context.Context, rank int) error {
	if w == nil {
		return wrap("Lock", errNilWindow)
	}
	if rank == NoRank {
		return nil
	}
	return wrap("Lock", w.core.Lock(ctx, rank, window.Exclusive))
}

// RLock is a Lock that readers share. As with a sync.RWMutex, a holder must not ask for it again.
func (w *Window[T]) RLock(ctx context.Context, rank int) error {
	if w == nil {
		return wrap("RLock", errNilWindow)
	}
	if rank == NoRank {
		return nil
	}
	return wrap("RLock", w.core.Lock(ctx, rank, window.Shared))
}

// Unlock flushes, and ends a Lock or an RLock. It does so even if ctx has ended.
func (w *Window[T]) Unlock(_ context.Context, rank int) error {
	if w == nil {
		return wrap("Unlock", errNilWindow)
	}
	if rank == NoRank {
		return nil
	}
	return wrap("Unlock", w.core.Unlock(rank))
}

// Close is a Fence after which the memory is its owner's alone again. No other call on the window may be under way,
// and this rank may hold none of its locks. Closing nil does nothing.
func (w *Window[T]) Close(ctx context.Context) error {
	if w == nil {
		return nil
	}
	return wrap("Window.Close", w.core.Close(ctx))
}
