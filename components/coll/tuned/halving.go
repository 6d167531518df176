package tuned

import (
	"context"
	"math/bits"

	"github.com/mca/mca/framework/coll"
)

// allreduceHalving is a reduce-scatter by recursive halving, then an allgather
// by recursive doubling, so each rank moves the data about twice however many
// ranks there are.
//
// The ranks form groups by the binary digits of their count: 13 ranks form groups of 8, 4 and 1.
// The tree is then 8 op (4 op 1). Each group halves by itself, the results pass
// from the smallest group up to the largest, and the totals come back down.
func (b *binding) allreduceHalving(ctx context.Context, c *coll.Call) error {
	larger, own, smaller := b.groups()
	index, value := b.rank-own.first, c.Send
	for width := 1; width < own.len(); width *= 2 {
		partner := b.rank ^ width
		mine := share(c, value, index, 2*width)
		theirs := b.scratch.Get(incoming, len(mine))
		if err := b.Exchange(ctx, share(c, value, index^width, 2*width), partner, theirs, partner); err != nil {
			return err
		}
		value = c.Recv
		combine(c.Op, share(c, value, index, 2*width), mine, theirs, b.rank < partner)
	}
	mine := share(c, value, index, own.len())
	if smaller.len() > 0 {
		theirs := b.scratch.Get(incoming, len(mine))
		if err := b.Recv(ctx, theirs, smaller.first+index%smaller.len()); err != nil {
			return err
		}
		c.Op.Apply(mine, mine, theirs)
	}
	for i := index; i < larger.len(); i += own.len() {
		if err := b.Send(ctx, share(c, value, i, larger.len()), larger.first+i); err != nil {
			return err
		}
	}
	return b.spreadShares(ctx, c, larger, own, smaller)
}

// spreadShares retraces the steps of allreduceHalving with the totals.
func (b *binding) spreadShares(ctx context.Context, c *coll.Call, larger, own, smaller run) error {
	index := b.rank - own.first
	for i := index; i < larger.len(); i += own.len() {
		if err := b.Recv(ctx, share(c, c.Recv, i, larger.len()), larger.first+i); err != nil {
			return err
		}
	}
	if smaller.len() > 0 {
		if err := b.Send(ctx, share(c, c.Recv, index, own.len()), smaller.first+index%smaller.len()); err != nil {
			return err
		}
	}
	for width := own.len() / 2; width > 0; width /= 2 {
		partner := b.rank ^ width
		mine, theirs := share(c, c.Recv, index, 2*width), share(c, c.Recv, index^width, 2*width)
		if err := b.Exchange(ctx, mine, partner, theirs, partner); err != nil {
			return err
		}
	}
	return nil
}

// groups returns this rank's group and those on either side, which may be empty.
func (b *binding) groups() (larger, own, smaller run) {
	next := func(r run) run {
		if r.end == b.size {
			return run{}
		}
		return run{r.end, r.end + 1<<(bits.Len(uint(b.size-r.end))-1)}
	}
	for own = next(run{}); b.rank >= own.end; own = next(own) {
		larger = own
	}
	return larger, own, next(own)
}

// share returns the part of buf that the rank with this index in its group is
// left with once the buffer has been halved into parts. Its lowest bit picks
// the first half, since neighbours combine first.
func share(c *coll.Call, buf []byte, index, parts int) []byte {
	for bit := 1; bit < parts; bit *= 2 {
		if half := len(buf) / c.Elem / 2 * c.Elem; index&bit == 0 {
			buf = buf[:half]
		} else {
			buf = buf[half:]
		}
	}
	return buf
}
