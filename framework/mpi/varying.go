package mpi

import (
	"context"
	"fmt"
	"slices"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
)

// The collectives here take blocks of any lengths, and exchange the lengths
// first. The slices that one of them returns share an array, end to end.

// Gatherv returns every rank's send to root, by rank, and nil to the others.
func Gatherv[T any](ctx context.Context, c *Comm, send []T, root int) ([][]T, error) {
	return gatherv(ctx, c, coll.Gather, send, root)
}

// Allgatherv returns every rank's send, by rank.
func Allgatherv[T any](ctx context.Context, c *Comm, send []T) ([][]T, error) {
	return gatherv(ctx, c, coll.Allgather, send, 0)
}

func gatherv[T any](ctx context.Context, c *Comm, kind coll.Kind, send []T, root int) (blocks [][]T, err error) {
	if err := c.usable(); err != nil {
		return nil, wrap(kind.String()+"v", err)
	}
	counts := make([]int, c.size)
	if err := Allgather(ctx, c, []int{len(send)}, counts); err != nil {
		return nil, err
	}
	err = collective[T](ctx, c, kind, root, func(call *coll.Call) error {
		if call.Send, call.Blocks = codec.Bytes(send), offsets[T](counts); kind == coll.Allgather || c.rank == root {
			call.Recv, blocks = carve[T](counts)
		}
		return nil
	})
	return blocks, err
}

// Scatterv returns root's send[i] to rank i. Other ranks' send is ignored.
func Scatterv[T any](ctx context.Context, c *Comm, send [][]T, root int) (recv []T, err error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Scatterv", err)
	}
	// The number of blocks goes along, so that a wrong one fails on every rank.
	counts := make([]int, c.size+1)
	if c.rank == root {
		copy(counts, lengths(send))
		counts[c.size] = len(send)
	}
	if err := Bcast(ctx, c, counts, root); err != nil {
		return nil, err
	}
	err = collective[T](ctx, c, coll.Scatter, root, func(call *coll.Call) error {
		if c.rank == root {
			setSendSlices(call, send)
		}
		recv = make([]T, counts[c.rank])
		call.Recv, call.Blocks = codec.Bytes(recv), offsets[T](counts[:c.size])
		return c.oneSliceEach(counts[c.size])
	})
	return recv, err
}

// Alltoallv sends send[i] to rank i, and returns what each rank sent, by rank.
func Alltoallv[T any](ctx context.Context, c *Comm, send [][]T) (blocks [][]T, err error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Alltoallv", err)
	}
	sendCounts, counts := make([]int, c.size), make([]int, c.size)
	mistake := c.oneSliceEach(len(send))
	if copy(sendCounts, lengths(send)); mistake != nil {
		sendCounts = slices.Repeat([]int{-1}, c.size) // so that it fails on every rank
	}
	if err := Alltoall(ctx, c, sendCounts, counts); err != nil {
		return nil, err
	}
	if rank := slices.Index(counts, -1); rank >= 0 && mistake == nil {
		mistake = fmt.Errorf("wrong buffer length: send on rank %d does not have one slice a rank", rank)
	}
	if mistake != nil {
		return nil, wrap("Alltoallv", mistake)
	}
	err = collective[T](ctx, c, coll.Alltoall, 0, func(call *coll.Call) error {
		setSendSlices(call, send)
		call.SendBlocks, call.Blocks = offsets[T](sendCounts), offsets[T](counts)
		call.Recv, blocks = carve[T](counts)
		return nil
	})
	return blocks, err
}

// setSendSlices has the call send the blocks from where they are.
func setSendSlices[T any](call *coll.Call, send [][]T) {
	if len(send) == 1 {
		call.Send = codec.Bytes(send[0])
		return
	}
	call.SendSlices = make([][]byte, len(send))
	for rank, block := range send {
		call.SendSlices[rank] = codec.Bytes(block)
	}
}

func (c *Comm) oneSliceEach(given int) error {
	if given != c.size {
		return fmt.Errorf("wrong buffer length: send has %d slices, but needs one for each of the %d ranks", given, c.size)
	}
	return nil
}

func lengths[T any](blocks [][]T) []int {
	counts := make([]int, len(blocks))
	for i, block := range blocks {
		counts[i] = len(block)
	}
	return counts
}

func offsets[T any](counts []int) coll.Blocks {
	starts := make([]int, len(counts)+1)
	for i, count := range counts {
		starts[i+1] = starts[i] + count*codec.SizeOf[T]()
	}
	return coll.Blocks{Offsets: starts}
}

// carve returns a new array, both as bytes and cut into blocks.
func carve[T any](counts []int) ([]byte, [][]T) {
	total := 0
	for _, count := range counts {
		total += count
	}
	all := make([]T, total)
	blocks, rest := make([][]T, len(counts)), all
	for i, count := range counts {
		blocks[i], rest = rest[:count:count], rest[count:]
	}
	return codec.Bytes(all), blocks
}
