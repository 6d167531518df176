package comm

import (
	"context"

	"github.com/mca/mca/framework/coll"
)

// ContextID returns the ID that the communicator's point-to-point messages carry.
func (c *Comm) ContextID() uint64 { return c.contextID }

// Announce returns every member's value, by rank. It is a collective for the runtime's own set-up: the values may
// differ in length, and no observer sees them.
func (c *Comm) Announce(ctx context.Context, mine []byte) ([][]byte, error) {
	defer c.Trace(announceCall, NoRank, 0)()
	if _, err := c.Begin(coll.Allgather, 0, nil, 0); err != nil {
		return nil, err
	}
	defer c.End()
	s := &c.coll
	s.setPhase(sharePhase)
	all, err := s.Allgather(ctx, mine)
	if err != nil {
		s.breakWith(err)
	}
	return all, err
}
