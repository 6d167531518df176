package comm

import (
	"context"

	"github.com/mca/mca/framework/internal/p2p"
)

// Claim is Iprobe that also sets the message aside. It returns a communicator on which that message is the only
// one to be received, or nil if there is none. That communicator needs no closing.
func (c *Comm) Claim(ctx context.Context, source, tag int) (*Comm, p2p.Status, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return nil, NoMessage, err
	}
	span := c.beginSpan()
	contextID, s, err := c.engine.Claim(ctx, peer, v)
	if c.tracer != nil {
		c.tracer.EndPoll(span, iprobeCall)
	}
	if contextID == 0 {
		return nil, s, err
	}
	claimed := &Comm{process: c.process, engine: c.engine, rank: c.rank, size: c.size, group: c.group}
	claimed.contextID, claimed.tracer, claimed.traceID = contextID, c.tracer, c.traceID
	return claimed, s, nil
}
