package comm

import (
	"context"
	"math"

	"github.com/mca/mca/framework/internal/p2p"
)

// Whatever a rank does between a message's arrival and its answer adds to the latency. So a tracer that wants only
// totals gets a path for Send and Recv that is nearly as short as the fast one.

// Counted is Fast for a rank that has such a tracer. Its caller may then use SendCounted or RecvCounted.
func (c *Comm) Counted(peer, tag int) bool {
	return c.tracer != nil && c.tracer.TotalsOnly() && !c.observed && c.failure.Load() == nil &&
		uint(peer) < uint(c.size) && uint(tag) <= math.MaxInt32
}

// SendCounted is Send. The peer may be waiting, so if it can it sends first and counts afterwards.
func (c *Comm) SendCounted(ctx context.Context, buf []byte, dest, tag int, mode p2p.Mode) error {
	peer := c.WorldRank(dest)
	if mode == p2p.Standard && c.engine.SendAtOnce(ctx, peer, c.envelope(c.rank, tag), buf) {
		c.tracer.CountSend(sendCall, peer, len(buf))
		return nil
	}
	return c.Send(ctx, buf, nil, dest, tag, mode) // Only an observer needs the element type.
}

// RecvCounted is Recv.
func (c *Comm) RecvCounted(ctx context.Context, buf []byte, source, tag int) (p2p.Status, error) {
	span, peer := c.tracer.Begin(), c.WorldRank(source)
	s, err := c.engine.Recv(ctx, peer, c.envelope(source, tag), buf)
	if err == nil {
		c.tracer.CountRecv(span, recvCall, peer, s.Size)
	} else {
		c.traceRecv(span, recvCall, source, tag, s, err)
	}
	return s, err
}
