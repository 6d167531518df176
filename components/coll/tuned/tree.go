package tuned

import (
	"context"
	"slices"

	"github.com/mca/mca/framework/coll"
)

// The algorithms here use the binomial tree that package coll prescribes: at each level, neighbouring runs of ranks
// merge in pairs. A run's data is held by the root if the root is in it, and by its first rank otherwise. So any root
// gets the same order of operands, and a run's blocks always lie side by side.

// A run is the ranks from first up to, but not including, end.
type run struct{ first, end int }

func (r run) len() int { return r.end - r.first }

// holder returns the rank that holds the run's data.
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

// An edge joins this rank to a child or to its parent. Its run is the ranks below the edge.
type edge struct {
	rank int
	run
}

// A node is a rank's place in the tree of one root.
type node struct {
	root     int
	parent   edge   // Its run is all that this rank holds in the end. At the root, its rank is -1.
	children []edge // The nearest comes first.
}

// node returns this rank's place in a root's tree. It keeps the latest, since working one out costs as much as
// sending a short message.
func (b *binding) node(root int) *node {
	if b.tree.root != root {
		b.buildNode(root)
	}
	return &b.tree
}

func (b *binding) buildNode(root int) {
	n := &b.tree
	n.root, n.parent, n.children = root, edge{-1, run{0, b.size}}, n.children[:0]
	for width := 1; width < b.size; width *= 2 {
		own, other := b.halves(width)
		switch both := (run{min(own.first, other.first), max(own.end, other.end)}); {
		case other.first == other.end:
		case both.holder(root) != b.rank:
			n.parent = edge{both.holder(root), own}
			return
		default:
			n.children = append(n.children, edge{other.holder(root), other})
		}
	}
}

func (b *binding) bcastTree(ctx context.Context, c *coll.Call) (err error) {
	n := b.node(c.Root)
	if n.parent.rank >= 0 {
		err = b.Recv(ctx, c.Recv, n.parent.rank)
	}
	for i := len(n.children) - 1; i >= 0 && err == nil; i-- {
		err = b.Send(ctx, c.Recv, n.children[i].rank)
	}
	return err
}

func (b *binding) reduceTree(ctx context.Context, c *coll.Call) error {
	n := b.node(c.Root)
	value, dst := c.Send, c.Recv
	if b.rank != c.Root && len(n.children) > 0 {
		dst = b.scratch.Get(partial, len(value))
	}
	for _, child := range n.children {
		theirs := b.scratch.Get(incoming, len(value))
		if err := b.Recv(ctx, theirs, child.rank); err != nil {
			return err
		}
		combine(c.Op, dst, value, theirs, b.rank < child.first)
		value = dst
	}
	if b.rank == c.Root {
		return nil
	}
	return b.Send(ctx, value, n.parent.rank)
}

// combine applies op with the operands in the order of their ranks.
func combine(op coll.Op, dst, mine, theirs []byte, mineFirst bool) {
	if mineFirst {
		op.Apply(dst, mine, theirs)
	} else {
		op.Apply(dst, theirs, mine)
	}
}

// allreduceTree goes up to rank 0, which is the Root of a call that has none, and back down.
func (b *binding) allreduceTree(ctx context.Context, c *coll.Call) error {
	if err := b.reduceTree(ctx, c); err != nil {
		return err
	}
	return b.bcastTree(ctx, c)
}

func (b *binding) barrierTree(ctx context.Context, _ *coll.Call) error {
	if err := b.gatherTree(ctx, &coll.Call{}); err != nil {
		return err
	}
	return b.bcastTree(ctx, &coll.Call{})
}

// A subtreeBuffer has the blocks of a node's run. base is where the first would start in the root's buffer.
type subtreeBuffer struct {
	buf    []byte
	blocks coll.Blocks
	base   int
}

func (h subtreeBuffer) of(r run) []byte {
	return h.buf[h.blocks.Start(r.first)-h.base : h.blocks.Start(r.end)-h.base]
}

// subtreeBuffer returns a node's buffer, which is all at the root, own at a leaf, and scratch memory in between.
func (b *binding) subtreeBuffer(n *node, blocks coll.Blocks, all, own []byte) subtreeBuffer {
	h := subtreeBuffer{all, blocks, blocks.Start(n.parent.first)}
	switch {
	case n.parent.rank < 0:
	case len(n.children) == 0:
		h.buf = own
	default:
		h.buf = b.scratch.Get(staging, blocks.Start(n.parent.end)-h.base)
	}
	return h
}

func (b *binding) gatherTree(ctx context.Context, c *coll.Call) error {
	n := b.node(c.Root)
	held := b.subtreeBuffer(n, c.Blocks, c.Recv, c.Send)
	b.copy(held.of(run{b.rank, b.rank + 1}), c.Send)
	for _, child := range n.children {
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
	send := c.Send
	if b.sendSlices != nil {
		send = slices.Concat(b.sendSlices...) // A child gets all the blocks of its run in one message.
	}
	n := b.node(c.Root)
	held := b.subtreeBuffer(n, c.Blocks, send, c.Recv)
	if b.rank != c.Root {
		if err := b.Recv(ctx, held.of(n.parent.run), n.parent.rank); err != nil {
			return err
		}
	}
	for i := len(n.children) - 1; i >= 0; i-- {
		if err := b.Send(ctx, held.of(n.children[i].run), n.children[i].rank); err != nil {
			return err
		}
	}
	b.copy(c.Recv, held.of(run{b.rank, b.rank + 1}))
	return nil
}
