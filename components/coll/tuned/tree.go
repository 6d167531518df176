package tuned

import (
	"context"
	"math/bits"

	"github.com/mca/mca/framework/coll"
)

// The tree is the framework's: at each level, neighbouring runs of ranks merge
// in pairs. A run is held by the root if the root is in it, and by its first
// rank otherwise. So any root gets the same order of operands, and a run's
// blocks always lie side by side.

// A run is the ranks from first up to, but not including, end.
type run struct{ first, end int }

func (r run) holder(root int) int {
	if r.first <= root && root < r.end {
		return root
	}
	return r.first
}

// halves returns this rank's run of the given width, and the one that it merges with, which may be empty.
func (b *binding) halves(width int) (own, other run) {
	first := b.rank &^ (width - 1)
	return run{first, min(first+width, b.size)}, run{min(first^width, b.size), min((first^width)+width, b.size)}
}

// An edge joins this rank to a child or its parent, and the run below the edge.
type edge struct {
	rank int
	run
}

// A node is a rank's place in the tree. It is a value, so that it needs no allocation.
type node struct {
	parent   edge // its run is all that this rank holds in the end; its rank is -1 at the root
	children [24]edge
	count    int
}

func (b *binding) node(root int) (n node) {
	for width := 1; width < b.size; width *= 2 {
		own, other := b.halves(width)
		switch both := (run{min(own.first, other.first), max(own.end, other.end)}); {
		case other.first == other.end:
		case both.holder(root) != b.rank:
			n.parent = edge{both.holder(root), own}
			return n
		default:
			n.children[n.count] = edge{other.holder(root), other}
			n.count++
		}
	}
	n.parent = edge{-1, run{0, b.size}}
	return n
}

func (b *binding) bcastTree(ctx context.Context, c *coll.Call) error {
	return b.spread(ctx, c.Recv, c.Root)
}

// spread goes down the tree without building a node, which would cost as much as a short message.
func (b *binding) spread(ctx context.Context, buf []byte, root int) (err error) {
	for width := 1 << bits.Len(uint(b.size-1)) / 2; width > 0 && err == nil; width /= 2 {
		own, other := b.halves(width)
		switch {
		case other.first == other.end || own.holder(root) != b.rank:
		case b.rank == root || own.first < other.first && other.holder(root) != root:
			err = b.Send(ctx, buf, other.first)
		default:
			err = b.Recv(ctx, buf, other.holder(root))
		}
	}
	return err
}

func (b *binding) reduceTree(ctx context.Context, c *coll.Call) error {
	return b.reduceTo(ctx, c, c.Root)
}

func (b *binding) reduceTo(ctx context.Context, c *coll.Call, root int) error {
	n := b.node(root)
	value, dst := c.Send, c.Recv
	if b.rank != root && n.count > 0 {
		dst = b.scratch.Get(partial, len(value))
	}
	for _, child := range n.children[:n.count] {
		theirs := b.scratch.Get(incoming, len(value))
		if err := b.Recv(ctx, theirs, child.rank); err != nil {
			return err
		}
		combine(c.Op, dst, value, theirs, b.rank < child.first)
		value = dst
	}
	if b.rank == root {
		return nil
	}
	return b.Send(ctx, value, n.parent.rank)
}

// combine keeps the operands in the order of their ranks.
func combine(op coll.Op, dst, mine, theirs []byte, mineFirst bool) {
	if mineFirst {
		op.Apply(dst, mine, theirs)
	} else {
		op.Apply(dst, theirs, mine)
	}
}

func (b *binding) allreduceTree(ctx context.Context, c *coll.Call) error {
	if err := b.reduceTo(ctx, c, 0); err != nil {
		return err
	}
	return b.spread(ctx, c.Recv, 0)
}

func (b *binding) barrierTree(ctx context.Context, _ *coll.Call) error {
	if err := b.gatherTree(ctx, &coll.Call{}); err != nil {
		return err
	}
	return b.spread(ctx, nil, 0)
}

// A holding is the blocks of a node's run.
type holding struct {
	buf    []byte
	blocks coll.Blocks
	base   int
}

func (h holding) of(r run) []byte {
	return h.buf[h.blocks.Start(r.first)-h.base : h.blocks.Start(r.end)-h.base]
}

// holding uses all at the root, own at a leaf, and scratch memory in between.
func (b *binding) holding(n *node, blocks coll.Blocks, all, own []byte) holding {
	h := holding{all, blocks, blocks.Start(n.parent.first)}
	switch {
	case n.parent.rank < 0:
	case n.count == 0:
		h.buf = own
	default:
		h.buf = b.scratch.Get(staging, blocks.Start(n.parent.end)-h.base)
	}
	return h
}

func (b *binding) gatherTree(ctx context.Context, c *coll.Call) error {
	n := b.node(c.Root)
	held := b.holding(&n, c.Blocks, c.Recv, c.Send)
	place(held.of(run{b.rank, b.rank + 1}), c.Send)
	for _, child := range n.children[:n.count] {
		if err := b.Recv(ctx, held.of(child.run), child.rank); err != nil {
			return err
		}
	}
	if b.rank == c.Root {
		return nil
	}
	return b.Send(ctx, held.of(n.parent.run), n.parent.rank)
}

func (b *binding) scatterTree(ctx context.Context, c *coll.Call) error {
	c.Pack()
	n := b.node(c.Root)
	held := b.holding(&n, c.Blocks, c.Send, c.Recv)
	if b.rank != c.Root {
		if err := b.Recv(ctx, held.of(n.parent.run), n.parent.rank); err != nil {
			return err
		}
	}
	for i := n.count - 1; i >= 0; i-- {
		if err := b.Send(ctx, held.of(n.children[i].run), n.children[i].rank); err != nil {
			return err
		}
	}
	copy(c.Recv, held.of(run{b.rank, b.rank + 1}))
	return nil
}

// place copies src to dst unless it is there already: a send buffer may be read-only.
func place(dst, src []byte) {
	if len(src) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}
