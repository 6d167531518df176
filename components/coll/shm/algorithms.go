package shm

import (
	"context"
	"encoding/binary"

	"github.com/mca/mca/components/internal/reduction"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/shmem"
)

// window returns the part of buf, perhaps none, that the round starting at offset moves.
func window(buf []byte, offset, step int) []byte {
	return buf[min(offset, len(buf)):min(offset+step, len(buf))]
}

// rounds moves total bytes, step at a time, in at least one round. Each round calls write, meets, and calls read.
func (b *binding) rounds(ctx context.Context, total, step int, write, read func(offset int)) error {
	for offset := 0; offset < max(total, 1); offset += step {
		write(offset)
		if err := b.meet(ctx); err != nil {
			return err
		}
		read(offset)
	}
	return nil
}

func (b *binding) bcast(ctx context.Context, c *coll.Call) error {
	return b.rounds(ctx, len(c.Recv), b.slotSize, func(offset int) {
		if b.rank == c.Root {
			shmem.Copy(b.out(c.Root), c.Recv[offset:])
		}
	}, func(offset int) {
		if b.rank != c.Root {
			shmem.Copy(c.Recv[offset:], b.in(c.Root))
		}
	})
}

func (b *binding) gather(ctx context.Context, c *coll.Call) error {
	return b.rounds(ctx, c.Blocks.Longest(), b.slotSize, func(offset int) {
		shmem.Copy(b.out(b.rank), window(c.Send, offset, b.slotSize))
	}, func(offset int) {
		for rank := 0; rank < b.size && (c.Kind == coll.Allgather || b.rank == c.Root); rank++ {
			shmem.Copy(window(c.Blocks.Of(c.Recv, rank), offset, b.slotSize), b.in(rank))
		}
	})
}

func (b *binding) scatter(ctx context.Context, c *coll.Call) error {
	return b.rounds(ctx, c.Blocks.Longest(), b.slotSize, func(offset int) {
		for rank := 0; rank < b.size && b.rank == c.Root; rank++ {
			shmem.Copy(b.out(rank), window(b.sendBlock(c, c.Blocks, rank), offset, b.slotSize))
		}
	}, func(offset int) {
		shmem.Copy(window(c.Recv, offset, b.slotSize), b.in(b.rank))
	})
}

// transpose serves Alltoall and ReduceScatter. Each slot has a cell for each rank.
func (b *binding) transpose(ctx context.Context, c *coll.Call) error {
	send, longest := c.Blocks, c.Blocks.Longest()
	if c.Kind == coll.Alltoall && c.Blocks.Offsets != nil {
		send = c.SendBlocks
		binary.NativeEndian.PutUint64(b.out(b.rank), uint64(longest))
		if err := b.meet(ctx); err != nil {
			return err
		}
		for rank := range b.size {
			longest = max(longest, int(binary.NativeEndian.Uint64(b.in(rank))))
		}
	}
	cells := coll.Blocks{Size: b.slotSize / b.size / c.Elem * c.Elem}
	return b.rounds(ctx, longest, cells.Size, func(offset int) {
		for rank := range b.size {
			shmem.Copy(cells.Of(b.out(b.rank), rank), window(b.sendBlock(c, send, rank), offset, cells.Size))
		}
	}, func(offset int) {
		if c.Kind == coll.Alltoall {
			for rank := range b.size {
				shmem.Copy(window(c.Blocks.Of(c.Recv, rank), offset, cells.Size), cells.Of(b.in(rank), b.rank))
			}
			return
		}
		dst := window(c.Recv, offset, cells.Size)
		for rank := range b.size {
			b.folder.Add(cells.Of(b.in(rank), b.rank)[:len(dst)])
		}
		b.folder.Fold(c.Op, dst)
	})
}

// reduceWhole has each rank that wants a result combine all its operands.
func (b *binding) reduceWhole(ctx context.Context, c *coll.Call) error {
	operands := b.size
	switch {
	case c.Kind == coll.Scan:
		operands = b.rank + 1
	case c.Kind == coll.Exscan:
		operands = b.rank
	case c.Kind == coll.Reduce && b.rank != c.Root:
		operands = 0
	}
	step := b.slotSize / c.Elem * c.Elem
	return b.rounds(ctx, len(c.Send), step, func(offset int) {
		shmem.Copy(b.out(b.rank), window(c.Send, offset, step))
	}, func(offset int) {
		if operands == 0 {
			return
		}
		dst := window(c.Recv, offset, step)
		for rank := range operands {
			b.folder.Add(b.in(rank)[:len(dst)])
		}
		b.folder.Fold(c.Op, dst)
	})
}

// reduceInShares has each rank combine one share of the data for everybody. Its
// own share of its slot is free of operands, so it carries the previous round's
// result, and one meeting serves both halves of the algorithm.
func (b *binding) reduceInShares(ctx context.Context, c *coll.Call) error {
	step := b.slotSize / c.Elem * c.Elem
	// The steps are made equal, or the ranks with the first shares would get all of a short last one.
	steps := (len(c.Send) + step - 1) / step
	step = min(step, ((len(c.Send)/c.Elem+steps-1)/steps)*c.Elem)
	share := func(buf []byte, offset, rank int) []byte {
		start, end := reduction.Share(step, c.Elem, rank, b.size)
		return window(buf, offset+start, end-start)
	}
	wanted := c.Kind == coll.Allreduce || b.rank == c.Root
	return b.rounds(ctx, len(c.Send)+step, step, func(offset int) {
		for rank := range b.size {
			if rank != b.rank {
				shmem.Copy(share(b.out(b.rank), 0, rank), share(c.Send, offset, rank))
			}
		}
	}, func(offset int) {
		mine := share(c.Send, offset, b.rank)
		for rank := range b.size {
			if rank == b.rank {
				b.folder.Add(mine)
				continue
			}
			b.folder.Add(share(b.in(rank), 0, b.rank)[:len(mine)])
			if wanted && offset > 0 {
				shmem.Copy(share(c.Recv, offset-step, rank), share(b.in(rank), 0, rank))
			}
		}
		result := share(b.out(b.rank), 0, b.rank)[:len(mine)]
		if !wanted {
			b.folder.Fold(c.Op, result)
			return
		}
		// A copy writes shared lines faster than an operator does.
		own := share(c.Recv, offset, b.rank)
		b.folder.Fold(c.Op, own)
		shmem.Copy(result, own)
	})
}
