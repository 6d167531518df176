package mpi

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
)

// An Op sets dst[i] = a[i] op b[i], where dst may be a or b. It must be
// associative, and need not commute: a always comes from lower ranks than b.
//
// Every reduction combines n ranks in one tree: the first p, where p is the
// largest power of two below n, then the rest, then the two. So the bits of a
// result depend on the inputs and on n, and on nothing else.
type Op[T any] func(dst, a, b []T)

// A reducer is an Op on bytes. A function fits in an interface without being allocated.
type reducer[T any] Op[T]

func (op reducer[T]) Apply(dst, a, b []byte) {
	if len(dst) > 0 {
		op(codec.Elements[T](dst), codec.Elements[T](a), codec.Elements[T](b))
	}
}

var errNoOp = errors.New("the operator is nil")

func prepareReduction[T any](call *coll.Call, send, recv []T, op Op[T], wanted bool) error {
	switch {
	case op == nil:
		return errNoOp
	case wanted && len(recv) != len(send):
		return fmt.Errorf("wrong buffer length: recv has %d elements, but needs the %d of send", len(recv), len(send))
	case wanted:
		call.Recv = codec.Bytes(recv)
	}
	if call.Send, call.Op = codec.Bytes(send), reducer[T](op); !same(call.Send, call.Recv) {
		separate(call)
	}
	return nil
}

// Reduce combines all ranks' send, element by element, into root's recv. Other
// ranks' recv is ignored. send may be recv.
func Reduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T], root int) error {
	return collective[T](ctx, c, coll.Reduce, root, func(call *coll.Call) error {
		return prepareReduction(call, send, recv, op, c.rank == root)
	})
}

func reduceAll[T any](ctx context.Context, c *Comm, kind coll.Kind, send, recv []T, op Op[T]) error {
	return collective[T](ctx, c, kind, 0, func(call *coll.Call) error { return prepareReduction(call, send, recv, op, true) })
}

// Allreduce is Reduce to every rank. send may be recv.
func Allreduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduceAll(ctx, c, coll.Allreduce, send, recv, op)
}

// AllreduceValue is Allreduce of one element.
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	g, err := enter(c, coll.Allreduce)
	if err != nil {
		return v, err
	}
	defer g.leave()
	var buf []T
	mistake := flat[T]()
	if room := codec.Bytes(g.value[:]); mistake == nil && codec.SizeOf[T]() <= len(room) {
		buf = codec.Elements[T](room)[:1]
	} else {
		buf = make([]T, 1)
	}
	buf[0], g.call.Elem = v, max(codec.SizeOf[T](), 1)
	if mistake == nil {
		mistake = prepareReduction(&g.call, buf, buf, op, true)
	}
	if err := g.run(ctx, reflect.TypeFor[T](), mistake); err != nil {
		return v, err
	}
	return buf[0], nil
}

// Scan gives each rank the reduction of the ranks up to and including itself. send may be recv.
func Scan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduceAll(ctx, c, coll.Scan, send, recv, op)
}

// Exscan gives each rank the reduction of the ranks before it, and leaves rank
// 0's recv alone. send may be recv.
func Exscan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduceAll(ctx, c, coll.Exscan, send, recv, op)
}

// ReduceScatter reduces send, which has one block a rank, and gives each rank its block in recv.
func ReduceScatter[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return collective[T](ctx, c, coll.ReduceScatter, 0, func(call *coll.Call) error {
		if op == nil {
			return errNoOp
		}
		call.Send, call.Recv, call.Op = codec.Bytes(send), codec.Bytes(recv), reducer[T](op)
		call.Blocks.Size = len(call.Recv)
		separate(call)
		return c.oneBlockEach("send", len(send), "recv", len(recv))
	})
}
