package shm

import (
	"context"

	"github.com/mca/mca/framework/coll"
)

// isShort reports whether all that a rank sends fits in its header.
func isShort(c *coll.Call) bool {
	switch c.Kind {
	case coll.Barrier, coll.Allreduce, coll.Allgather, coll.Alltoall:
		return len(c.Send) <= shortSize && c.Blocks.Offsets == nil
	default:
		return false
	}
}

// runShort does a short call in one round, through the headers alone.
func (b *binding) runShort(ctx context.Context, c *coll.Call) error {
	headers, size := b.next().headers, len(c.Send)
	copy(headers[b.rank].short[:], c.Send)
	if err := b.meet(ctx); err != nil {
		return err
	}
	switch block := c.Blocks.Size; c.Kind {
	case coll.Barrier:
	case coll.Allgather:
		for rank, h := range headers {
			copy(c.Recv[rank*block:], h.short[:block])
		}
	case coll.Alltoall:
		for rank, h := range headers {
			copy(c.Recv[rank*block:], h.short[b.rank*block:][:block])
		}
	default:
		for _, h := range headers {
			b.folder.Add(h.short[:size])
		}
		b.folder.Fold(c.Op, c.Recv)
	}
	return nil
}
