package comm

import (
	"context"
	"math"

	"github.com/mca/mca/framework/internal/p2p"
)

// Whatever a rank does between a message's arrival and its answer adds to the latency. So a tracer that wants only
// totals gets a path for Send and Recv that is nearly as short as the fast one.

// Counted reports whether a send or receive needs no more checking, and no observing but by a tracer that wants only
// totals. Its caller may then go straight to SendTraced or RecvCounted.
func (c *Comm) Counted(peer, tag int) bool {
	return c.tracer != nil && c.tracer.TotalsOnly() && !c.observed && c.failure.Load() == nil &&
		uint(peer) < uint(c.size) && uint(tag) <= math.MaxInt32
}

// SendTraced is the end of a traced Send. The peer may be waiting, so if it can it sends first and counts afterwards.
func (c *Comm) SendTraced(ctx context.Context, buf []byte, dest, tag int, mode p2p.Mode) error {
	peer, v := c.WorldRank(dest), c.envelope(c.rank, tag)
	if c.tracer.TotalsOnly() && mode == p2p.Standard && c.engine.SendAtOnce(ctx, peer, v, buf) {
		c.tracer.CountSend(sendCall, peer, len(buf))
		return nil
	}
	span := c.tracer.Begin()
	err := c.engine.Send(ctx, peer, v, buf, mode)
	c.traceSend(span, dest, tag, len(buf), mode, err)
	return err
}

// RecvCounted is the end of a Recv that is Counted.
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
