package mpi

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
)

// Barrier returns once all ranks have called it.
func Barrier(ctx context.Context, c *Comm) error {
	return collective[byte](ctx, c, coll.Barrier, 0, func(*coll.Call) error { return nil })
}

// Bcast copies root's buf into every other rank's, which must be as long.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	return collective[T](ctx, c, coll.Bcast, root, func(call *coll.Call) error {
		call.Recv = codec.Bytes(buf)
		return nil
	})
}

// Gather puts each rank's send into root's recv, in the order of the ranks.
// Other ranks' recv is ignored. Root's send may be its own block of recv.
func Gather[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	return collective[T](ctx, c, coll.Gather, root, func(call *coll.Call) error {
		if c.rank != root {
			call.Send, call.Blocks.Size = codec.Bytes(send), len(codec.Bytes(send))
			return nil
		}
		return prepareGather(c, call, send, recv)
	})
}

// Allgather is Gather to every rank.
func Allgather[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return collective[T](ctx, c, coll.Allgather, 0, func(call *coll.Call) error { return prepareGather(c, call, send, recv) })
}

func prepareGather[T any](c *Comm, call *coll.Call, send, recv []T) error {
	if err := c.oneBlockEach("recv", len(recv), "send", len(send)); err != nil {
		return err
	}
	call.Send, call.Recv, call.Blocks.Size = codec.Bytes(send), codec.Bytes(recv), len(codec.Bytes(send))
	if !same(call.Send, call.Blocks.Of(call.Recv, c.rank)) {
		separate(call)
	}
	return nil
}

// Scatter gives each rank its block of root's send, in the order of the ranks.
// Other ranks' send is ignored. Root's recv may be its own block of send.
func Scatter[T any](ctx context.Context, c *Comm, send, recv []T, root int) error {
	return collective[T](ctx, c, coll.Scatter, root, func(call *coll.Call) error {
		call.Recv, call.Blocks.Size = codec.Bytes(recv), len(codec.Bytes(recv))
		if c.rank != root {
			return nil
		}
		if err := c.oneBlockEach("send", len(send), "recv", len(recv)); err != nil {
			return err
		}
		if call.Send = codec.Bytes(send); !same(call.Recv, call.Blocks.Of(call.Send, root)) {
			separate(call)
		}
		return nil
	})
}

// Alltoall sends block i of send to rank i, and puts what rank i sends into
// block i of recv. send may be recv.
func Alltoall[T any](ctx context.Context, c *Comm, send, recv []T) error {
	return collective[T](ctx, c, coll.Alltoall, 0, func(call *coll.Call) error {
		if len(send) != len(recv) || len(send)%c.size != 0 {
			return fmt.Errorf("wrong buffer length: send has %d elements and recv %d, but both need the same multiple of the %d ranks", len(send), len(recv), c.size)
		}
		call.Send, call.Recv = codec.Bytes(send), codec.Bytes(recv)
		call.Blocks.Size = len(call.Send) / c.size
		call.SendBlocks = call.Blocks
		separate(call)
		return nil
	})
}

func (c *Comm) oneBlockEach(long string, length int, short string, block int) error {
	if length != block*c.size {
		return fmt.Errorf("wrong buffer length: %s has %d elements, but needs %d (%d ranks times the %d of %s)", long, length, block*c.size, c.size, block, short)
	}
	return nil
}

// separate copies the send buffer if receiving would overwrite it.
func separate(call *coll.Call) {
	if overlap(call.Send, call.Recv) {
		call.Send = slices.Clone(call.Send)
	}
}

func same(a, b []byte) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

// overlap only compares addresses, of buffers that are on the heap and so stay put.
func overlap(a, b []byte) bool {
	start := func(s []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }
	return len(a) > 0 && len(b) > 0 && start(a) < start(b)+uintptr(len(b)) && start(b) < start(a)+uintptr(len(a))
}
