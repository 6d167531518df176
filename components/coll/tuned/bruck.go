package tuned

import (
	"context"

	"github.com/mca/mca/framework/coll"
)

// alltoallBruck takes a logarithmic number of steps, for short blocks. A block
// bound for the rank d places ahead travels by the binary digits of d, and sits
// at position d on every rank that it passes.
func (b *binding) alltoallBruck(ctx context.Context, c *coll.Call) error {
	blocks := c.Blocks
	held := b.scratch.Get(whole, len(c.Send))
	for d := range b.size {
		b.copy(blocks.Of(held, d), blocks.Of(c.Send, b.ahead(d)))
	}
	for step := 1; step < b.size; step *= 2 {
		out, packed := b.scratch.Get(staging, len(c.Send)), 0
		for d := step; d < b.size; d = (d + 1) | step {
			b.copy(blocks.Of(out, packed), blocks.Of(held, d))
			packed++
		}
		out = blocks.Span(out, 0, packed)
		in := b.scratch.Get(incoming, len(out))
		if err := b.Exchange(ctx, out, b.ahead(step), in, b.behind(step)); err != nil {
			return err
		}
		for d := step; d < b.size; d = (d + 1) | step {
			b.copy(blocks.Of(held, d), in)
			in = in[blocks.Size:]
		}
	}
	for d := range b.size {
		b.copy(blocks.Of(c.Recv, b.behind(d)), blocks.Of(held, d))
	}
	return nil
}
