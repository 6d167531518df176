package mpi

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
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

// prepareReduction fills in a call, or says what is wrong with its arguments. wanted says whether this rank
// gets a result.
func prepareReduction[T any](call *comm.Call, send, recv []T, op Op[T], wanted bool) error {
	switch {
	case op == nil:
		return errNoOp
	case wanted && len(recv) != len(send):
		return fmt.Errorf("wrong buffer length: recv has %d elements, but needs the %d of send", len(recv), len(send))
	case wanted:
		call.Recv = codec.Bytes(recv)
	}
	call.Send, call.Op, call.OpName = codec.Bytes(send), reducer[T](op), op.name()
	if !comm.SameStart(call.Send, call.Recv) {
		call.Unalias()
	}
	return nil
}

// Reduce combines all ranks' send, element by element, into root's recv. Other
// ranks' recv is ignored. send may be recv.
func Reduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T], root int) error {
	return reduce(ctx, c, coll.Reduce, send, recv, op, root)
}

func reduce[T any](ctx context.Context, c *Comm, kind coll.Kind, send, recv []T, op Op[T], root int) error {
	call, err := begin[T](c, kind, root)
	if err != nil {
		return err
	}
	return c.finish(ctx, call, prepareReduction(call, send, recv, op, kind != coll.Reduce || c.Rank() == root))
}

// Allreduce is Reduce to every rank. send may be recv.
func Allreduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduce(ctx, c, coll.Allreduce, send, recv, op, 0)
}

// AllreduceValue is Allreduce of one element.
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	call, err := begin[T](c, coll.Allreduce, 0)
	if err != nil {
		return v, err
	}
	defer c.core.End() // The result is read from c.operand while the communicator is still locked.
	var buf []T
	if room := codec.Bytes(c.operand[:]); call.Invalid == nil && codec.SizeOf[T]() <= len(room) {
		buf = codec.Elements[T](room)[:1]
	} else {
		buf = make([]T, 1)
	}
	buf[0] = v
	if err := c.core.Run(ctx, prepareReduction(call, buf, buf, op, true)); err != nil {
		return v, wrap("Allreduce", err)
	}
	return buf[0], nil
}

// Scan gives each rank the reduction of the ranks up to and including itself. send may be recv.
func Scan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduce(ctx, c, coll.Scan, send, recv, op, 0)
}

// Exscan gives each rank the reduction of the ranks before it, and leaves rank
// 0's recv alone. send may be recv.
func Exscan[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	return reduce(ctx, c, coll.Exscan, send, recv, op, 0)
}

// ReduceScatter reduces send, which has one block for each rank, and gives each rank its block in recv.
func ReduceScatter[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) error {
	call, err := begin[T](c, coll.ReduceScatter, 0)
	if err != nil {
		return err
	}
	if op == nil {
		return c.finish(ctx, call, errNoOp)
	}
	call.Send, call.Recv, call.Op, call.OpName = codec.Bytes(send), codec.Bytes(recv), reducer[T](op), op.name()
	call.Blocks.Size = len(call.Recv)
	call.Unalias()
	return c.finish(ctx, call, c.checkBlocks("send", len(send), "recv", len(recv)))
}
