package mpi

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
)

// Each collective calls begin, puts its buffers into the Call as bytes, and calls finish. It does so even with
// invalid arguments, which keeps the ranks in step. The communicator is locked in between, so nothing there may panic.

// begin starts a collective on elements of type T.
func begin[T any](c *Comm, kind coll.Kind, root int) (*comm.Call, error) {
	call, err := beginCall[T](c, kind, root)
	if err != nil {
		return nil, wrap(kind.String(), err)
	}
	return call, nil
}

// beginCall is begin for a caller that puts its own name in the error.
func beginCall[T any](c *Comm, kind coll.Kind, root int) (*comm.Call, error) {
	if c == nil {
		return nil, errNil
	}
	call, err := c.core.Begin(kind, root, reflect.TypeFor[T](), codec.SizeOf[T]())
	if err != nil {
		return nil, err
	}
	if !knownFlat[T]() {
		call.Invalid = cmp.Or(checkFlat(reflect.TypeFor[T]()), call.Invalid)
	}
	return call, nil
}

// finish runs and ends a collective. invalid is what the caller found wrong with the arguments, if anything.
func (c *Comm) finish(ctx context.Context, call *comm.Call, invalid error) error {
	defer c.core.End() // The program's operator may panic.
	if err := c.core.Run(ctx, invalid); err != nil {
		return wrap(call.Kind.String(), err)
	}
	return nil
}

// Barrier returns once all ranks have called it.
func Barrier(ctx context.Context, c *Comm) error {
	call, err := begin[byte](c, coll.Barrier, 0)
	if err != nil {
		return err
	}
	return c.finish(ctx, call, nil)
}

// Bcast copies root's buf into every other rank's, which must be as long.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	call, err := begin[T](c, coll.Bcast, root)
	if err != nil {
		return err
	}
	call.Recv = codec.Bytes(buf)
	return c.finish(ctx, call, nil)
}

// Gather puts each rank's send into root's recv, in the order of the ranks.
// Other ranks' recv is ignored. Root's send may be its own block of recv.
func Gather[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	return gather(ctx, c, coll.Gather, send, recv, root)
}

// Allgather is Gather to every rank.
func Allgather[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return gather(ctx, c, coll.Allgather, send, recv, 0)
}

func gather[T any](ctx context.Context, c *Comm, kind coll.Kind, send, recv []T, root int) error {
	call, err := begin[T](c, kind, root)
	if err != nil {
		return err
	}
	return c.finish(ctx, call, prepareGather(c, call, send, recv))
}

// prepareGather fills in a call, or says what is wrong with its arguments. So do the other prepare functions.
func prepareGather[T any](c *Comm, call *comm.Call, send, recv []T) (err error) {
	call.Send = codec.Bytes(send)
	call.Blocks.Size = len(call.Send)
	if call.Kind == coll.Allgather || c.Rank() == call.Root {
		call.Recv = codec.Bytes(recv)
		err = c.checkBlocks("recv", len(recv), "send", len(send))
		if err == nil && !comm.SameStart(call.Send, call.Blocks.Of(call.Recv, c.Rank())) {
			call.Unalias()
		}
	}
	return err
}

// Scatter gives each rank its block of root's send, in the order of the ranks.
// Other ranks' send is ignored. Root's recv may be its own block of send.
func Scatter[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	call, err := begin[T](c, coll.Scatter, root)
	if err != nil {
		return err
	}
	return c.finish(ctx, call, prepareScatter(c, call, send, recv))
}

func prepareScatter[T any](c *Comm, call *comm.Call, send, recv []T) (err error) {
	call.Recv = codec.Bytes(recv)
	call.Blocks.Size = len(call.Recv)
	if c.Rank() == call.Root {
		call.Send = codec.Bytes(send)
		err = c.checkBlocks("send", len(send), "recv", len(recv))
		if err == nil && !comm.SameStart(call.Recv, call.Blocks.Of(call.Send, call.Root)) {
			call.Unalias()
		}
	}
	return err
}

// Alltoall sends block i of send to rank i, and puts what rank i sends into
// block i of recv. send may be recv.
func Alltoall[T any](ctx context.Context, c *Comm, send, recv []T) error {
	call, err := begin[T](c, coll.Alltoall, 0)
	if err != nil {
		return err
	}
	return c.finish(ctx, call, prepareAlltoall(c, call, send, recv))
}

func prepareAlltoall[T any](c *Comm, call *comm.Call, send, recv []T) (err error) {
	if len(send) != len(recv) || len(send)%c.Size() != 0 {
		err = fmt.Errorf("wrong buffer length: send has %d elements and recv %d, "+
			"but both need the same multiple of the %d ranks", len(send), len(recv), c.Size())
	}
	call.Send, call.Recv = codec.Bytes(send), codec.Bytes(recv)
	call.Blocks.Size = len(call.Send) / c.Size()
	call.SendBlocks.Size = call.Blocks.Size
	call.Unalias()
	return err
}

// checkBlocks returns an error unless the buffer named long has one block for each rank, as long as the buffer
// named short.
func (c *Comm) checkBlocks(long string, length int, short string, block int) error {
	if length != block*c.Size() {
		return fmt.Errorf("wrong buffer length: %s has %d elements, but needs %d (%d ranks times the %d of %s)",
			long, length, block*c.Size(), c.Size(), block, short)
	}
	return nil
}
