package mpi

import (
	"context"
	"fmt"
	"slices"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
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
	counts := make([]int, c.Size())
	if err := Allgather(ctx, c, []int{len(send)}, counts); err != nil {
		return nil, err
	}
	var recv []byte
	if kind == coll.Allgather || c.Rank() == root {
		recv, blocks = makeBlocks[T](counts)
	}
	call, err := begin[T](c, kind, root)
	if err != nil {
		return nil, err
	}
	call.Send, call.Recv, call.Blocks = codec.Bytes(send), recv, offsets[T](counts)
	return blocks, c.finish(ctx, call, nil)
}

// Scatterv returns root's send[i] to rank i. Other ranks' send is ignored.
func Scatterv[T any](ctx context.Context, c *Comm, send [][]T, root int) (recv []T, err error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Scatterv", err)
	}
	// The number of blocks goes along, so that a wrong one fails on every rank.
	counts := make([]int, c.Size()+1)
	if c.Rank() == root {
		copy(counts, lengths(send))
		counts[c.Size()] = len(send)
	}
	if err := Bcast(ctx, c, counts, root); err != nil {
		return nil, err
	}
	recv = make([]T, counts[c.Rank()])
	call, err := begin[T](c, coll.Scatter, root)
	if err != nil {
		return nil, err
	}
	if c.Rank() == root {
		setSendSlices(call, send)
	}
	call.Recv, call.Blocks = codec.Bytes(recv), offsets[T](counts[:c.Size()])
	return recv, c.finish(ctx, call, c.checkSlices(counts[c.Size()]))
}

// Alltoallv sends send[i] to rank i, and returns what each rank sent, by rank.
func Alltoallv[T any](ctx context.Context, c *Comm, send [][]T) (blocks [][]T, err error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Alltoallv", err)
	}
	sendCounts, counts := make([]int, c.Size()), make([]int, c.Size())
	invalid := c.checkSlices(len(send))
	copy(sendCounts, lengths(send))
	if invalid != nil {
		sendCounts = slices.Repeat([]int{-1}, c.Size()) // This makes the call fail on every rank.
	}
	if err := Alltoall(ctx, c, sendCounts, counts); err != nil {
		return nil, err
	}
	if rank := slices.Index(counts, -1); rank >= 0 && invalid == nil {
		invalid = fmt.Errorf("wrong buffer length: send on rank %d does not have one slice a rank", rank)
	}
	if invalid != nil {
		return nil, wrap("Alltoallv", invalid)
	}
	recv, blocks := makeBlocks[T](counts)
	call, err := begin[T](c, coll.Alltoall, 0)
	if err != nil {
		return nil, err
	}
	setSendSlices(call, send)
	call.Recv, call.SendBlocks, call.Blocks = recv, offsets[T](sendCounts), offsets[T](counts)
	return blocks, c.finish(ctx, call, nil)
}

// setSendSlices makes the call send the blocks from where they are, without packing them.
func setSendSlices[T any](call *comm.Call, send [][]T) {
	if len(send) == 1 {
		call.Send = codec.Bytes(send[0])
		return
	}
	call.SendSlices = make([][]byte, len(send))
	for rank, block := range send {
		call.SendSlices[rank] = codec.Bytes(block)
	}
}

// checkSlices returns an error unless one slice was given for each rank.
func (c *Comm) checkSlices(given int) error {
	if given != c.Size() {
		return fmt.Errorf("wrong buffer length: send has %d slices, but needs one for each of the %d ranks", given, c.Size())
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

// offsets returns the division in bytes of a buffer whose blocks have these numbers of elements.
func offsets[T any](counts []int) coll.Blocks {
	starts := make([]int, len(counts)+1)
	for i, count := range counts {
		starts[i+1] = starts[i] + count*codec.SizeOf[T]()
	}
	return coll.Blocks{Offsets: starts}
}

// makeBlocks returns a new array, both as bytes and cut into blocks.
func makeBlocks[T any](counts []int) ([]byte, [][]T) {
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
