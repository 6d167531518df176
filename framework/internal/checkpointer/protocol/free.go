package protocol

import (
	"maps"
	"slices"
)

// unblock is the free cut's rule: a parked rank that another is blocked on is
// released for a step. Parking at the next safe point without it would deadlock
// most halo exchanges.
func (c *Coordinator) unblock() {
	unclear := false // A rank is blocked, but not on one that can plainly help.
	for _, rank := range slices.Sorted(maps.Keys(c.blocked)) {
		for _, w := range c.blocked[rank] {
			on, parked := c.parked[w.Rank]
			switch {
			case w.Absorbed:
				if parked { // The blocked rank is about to run again.
					delete(c.blocked, rank)
				}
			case w.Rank == AnyRank || parked && on.Starved:
				unclear = true
			case parked && on.Sent[rank] == w.Received: // Otherwise the message may be on its way.
				c.release(w.Rank)
				delete(c.blocked, rank) // The rank reports again if that was not enough.
			}
		}
	}
	if !unclear || len(c.parked)+len(c.blocked) < c.size {
		return
	}
	// Nobody is running, so try the parked ranks in turn.
	for range c.size {
		c.turn = (c.turn + 1) % c.size
		if _, parked := c.parked[c.turn]; parked {
			c.release(c.turn)
			clear(c.blocked)
			return
		}
	}
}

func (c *Coordinator) release(rank int) {
	delete(c.parked, rank)
	c.order(rank, Order{Kind: Step})
}
