package tuned

import (
	"context"

	"github.com/mca/mca/framework/coll"
)

// Recursive doubling climbs the tree of tree.go, but every rank of a run holds its
// value. When two runs merge, their ranks exchange in pairs.

// partner returns the rank to exchange with when runs of this width merge, or -1.
func (b *binding) partner(width int) int {
	if partner := b.rank ^ width; partner < b.size {
		return partner
	}
	return -1
}

// fillIn passes buf on to the ranks that had no partner, because the second run
// is shorter than the first. The number that have it doubles at each step.
func (b *binding) fillIn(ctx context.Context, buf []byte, width int) (err error) {
	own, other := b.halves(width)
	if other.first <= own.first {
		return nil
	}
	index := b.rank - own.first
	for have := other.end - other.first; have > 0 && have < width && err == nil; have *= 2 {
		switch {
		case index < have && index+have < width:
			err = b.Send(ctx, buf, b.rank+have)
		case index >= have && index < 2*have:
			err = b.Recv(ctx, buf, b.rank-have)
		}
	}
	return err
}

func (b *binding) allreduceDoubling(ctx context.Context, c *coll.Call) error {
	value, theirs := c.Send, b.scratch.Get(incoming, len(c.Send))
	for width := 1; width < b.size; width *= 2 {
		own, other := b.halves(width)
		if other.len() == 0 {
			continue
		}
		if partner := b.partner(width); partner >= 0 {
			if err := b.Exchange(ctx, value, partner, theirs, partner); err != nil {
				return err
			}
			combine(c.Op, c.Recv, value, theirs, b.rank < partner)
		}
		value = c.Recv
		if other.len() < own.len() { // Otherwise fillIn has nothing to do, and the call would show in a short reduction.
			if err := b.fillIn(ctx, value, width); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *binding) allgatherDoubling(ctx context.Context, c *coll.Call) error {
	// The rank's own block goes out before it is copied, while it is likely to be in the cache.
	if partner := b.partner(1); partner >= 0 {
		if err := b.Exchange(ctx, c.Send, partner, c.Blocks.Of(c.Recv, partner), partner); err != nil {
			return err
		}
	}
	b.copy(c.Blocks.Of(c.Recv, b.rank), c.Send)
	for width := 2; width < b.size; width *= 2 {
		own, other := b.halves(width)
		theirs := c.Blocks.Span(c.Recv, other.first, other.end)
		if partner := b.partner(width); partner >= 0 {
			if err := b.Exchange(ctx, c.Blocks.Span(c.Recv, own.first, own.end), partner, theirs, partner); err != nil {
				return err
			}
		}
		if err := b.fillIn(ctx, theirs, width); err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) reduceScatterDoubling(ctx context.Context, c *coll.Call) error {
	all := coll.Call{Send: c.Send, Recv: b.scratch.Get(whole, len(c.Send)), Op: c.Op}
	err := b.allreduceDoubling(ctx, &all)
	b.copy(c.Recv, c.Blocks.Of(all.Recv, b.rank))
	return err
}

// scan serves Scan and Exscan. A rank puts the total of each run before its own
// in front of its result, nearest first, which is the tree over the ranks so far.
// Those runs are always full, so a rank with no partner has nothing to miss.
func (b *binding) scan(ctx context.Context, c *coll.Call) error {
	total, theirs := b.scratch.Get(partial, len(c.Send)), b.scratch.Get(incoming, len(c.Send))
	b.copy(total, c.Send)
	started := c.Kind == coll.Scan
	if started {
		b.copy(c.Recv, c.Send)
	}
	for width := 1; width < b.size; width *= 2 {
		partner := b.partner(width)
		if partner < 0 {
			continue
		}
		if err := b.Exchange(ctx, total, partner, theirs, partner); err != nil {
			return err
		}
		combine(c.Op, total, total, theirs, b.rank < partner)
		switch {
		case partner > b.rank:
		case started:
			c.Op.Apply(c.Recv, theirs, c.Recv)
		default:
			b.copy(c.Recv, theirs)
			started = true
		}
	}
	return nil
}

func (b *binding) barrierDissemination(ctx context.Context, _ *coll.Call) error {
	for step := 1; step < b.size; step *= 2 {
		if err := b.Exchange(ctx, nil, b.ahead(step), nil, b.behind(step)); err != nil {
			return err
		}
	}
	return nil
}
