package tuned

import (
	"context"

	"github.com/mca/mca/components/internal/reduction"
	"github.com/mca/mca/framework/coll"
)

// The algorithms here take a step for each rank, and move every byte as few
// times as possible. They are for long blocks.

// ahead and behind return the rank that is step places away, on a ring of all ranks.
func (b *binding) ahead(step int) int  { return (b.rank + step) % b.size }
func (b *binding) behind(step int) int { return (b.rank - step + b.size) % b.size }

func (b *binding) gatherLinear(ctx context.Context, c *coll.Call) error {
	if b.rank != c.Root {
		return b.Send(ctx, c.Send, c.Root)
	}
	b.copy(c.Blocks.Of(c.Recv, b.rank), c.Send)
	for step := 1; step < b.size; step++ {
		if err := b.Recv(ctx, c.Blocks.Of(c.Recv, b.ahead(step)), b.ahead(step)); err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) scatterLinear(ctx context.Context, c *coll.Call) error {
	if b.rank != c.Root {
		return b.Recv(ctx, c.Recv, c.Root)
	}
	for step := 1; step < b.size; step++ {
		if err := b.Send(ctx, b.sendBlock(c, c.Blocks, b.ahead(step)), b.ahead(step)); err != nil {
			return err
		}
	}
	b.copy(c.Recv, b.sendBlock(c, c.Blocks, b.rank))
	return nil
}

func (b *binding) allgatherRing(ctx context.Context, c *coll.Call) error {
	out := c.Send
	for step := 1; step < b.size; step++ {
		in := c.Blocks.Of(c.Recv, b.behind(step))
		if err := b.Exchange(ctx, out, b.ahead(1), in, b.behind(1)); err != nil {
			return err
		}
		out = in
	}
	b.copy(c.Blocks.Of(c.Recv, b.rank), c.Send)
	return nil
}

func (b *binding) alltoallPairwise(ctx context.Context, c *coll.Call) error {
	b.copy(c.Blocks.Of(c.Recv, b.rank), b.sendBlock(c, c.SendBlocks, b.rank))
	for step := 1; step < b.size; step++ {
		to, from := b.ahead(step), b.behind(step)
		if err := b.Exchange(ctx, b.sendBlock(c, c.SendBlocks, to), to, c.Blocks.Of(c.Recv, from), from); err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) reduceScatterPairwise(ctx context.Context, c *coll.Call) error {
	each := coll.Blocks{Size: len(c.Recv)}
	all := coll.Call{Send: c.Send, SendBlocks: c.Blocks, Recv: b.scratch.Get(incoming, each.Start(b.size)), Blocks: each}
	if err := b.alltoallPairwise(ctx, &all); err != nil {
		return err
	}
	for rank := range b.size {
		b.folder.Add(each.Of(all.Recv, rank))
	}
	b.folder.Fold(c.Op, c.Recv)
	return nil
}

// evenBlocks divides size bytes among the ranks.
func (b *binding) evenBlocks(size, elem int) coll.Blocks {
	b.offsets = append(b.offsets[:0], 0)
	for rank := range b.size {
		_, end := reduction.Share(size, elem, rank, b.size)
		b.offsets = append(b.offsets, end)
	}
	return coll.Blocks{Offsets: b.offsets}
}

func (b *binding) reduceScatterGather(ctx context.Context, c *coll.Call) error {
	blocks := b.evenBlocks(len(c.Send), c.Elem)
	mine := b.scratch.Get(partial, len(blocks.Of(c.Send, b.rank)))
	if err := b.reduceScatterPairwise(ctx, &coll.Call{Send: c.Send, Recv: mine, Blocks: blocks, Op: c.Op}); err != nil {
		return err
	}
	return b.gatherLinear(ctx, &coll.Call{Send: mine, Recv: c.Recv, Blocks: blocks, Root: c.Root})
}

func (b *binding) bcastScatterAllgather(ctx context.Context, c *coll.Call) error {
	blocks := b.evenBlocks(len(c.Recv), 1)
	mine := blocks.Of(c.Recv, b.rank)
	if err := b.scatterLinear(ctx, &coll.Call{Send: c.Recv, Recv: mine, Blocks: blocks, Root: c.Root}); err != nil {
		return err
	}
	// This is allgatherRing, except that the root receives nothing.
	for step := range b.size - 1 {
		out, in := blocks.Of(c.Recv, b.behind(step)), blocks.Of(c.Recv, b.behind(step+1))
		if b.rank == c.Root {
			in = nil
		}
		if b.ahead(1) == c.Root {
			out = nil
		}
		if err := b.Exchange(ctx, out, b.ahead(1), in, b.behind(1)); err != nil {
			return err
		}
	}
	return nil
}
