package protocol

// A job that has no safe points is frozen where it is. A program may then be in any call, and is stopped only when it
// needs its runtime. After Ask, an attempt goes:
//
//	Freeze  each starts no more messages, and says what it has sent        Quiet
//	Settle  each takes in those, and finishes the transfers that matched   Settled
//	Seal    each sends a last frame to each peer                           Quiet
//	Drain   each takes in those, so that no btl holds anything             Captured
//	Save    each closes its layers, is saved whole, and opens them again
//	End     once the images are published, or the attempt fails
//
// An attempt that only reopens the transports has no Save, and reopens them at its End.

// A membership is what the members of one communicator have said at Freeze.
type membership struct {
	missing int    // So many have not reported it.
	begun   uint64 // None has begun more collectives than this.
}

// SetImages makes every attempt freeze the ranks, and every snapshot an image of their processes.
func (c *Coordinator) SetImages() { c.images = true }

// mustFreeze reports whether the ranks that have all been Counted are to be frozen.
func (c *Coordinator) mustFreeze() bool { return c.images || c.bare == c.size && !c.goal.Snapshot }

func (c *Coordinator) freeze() {
	c.frozen, c.expect, c.members = true, map[int]uint64{}, map[uint64]membership{}
	c.effects.Commit(c.goal)
	c.enter(freezing, Order{Kind: Freeze})
}

// frozenQuiet takes the answer to a Freeze or a Seal.
func (c *Coordinator) frozenQuiet(r Report) {
	for peer, n := range r.Sent {
		c.expect[peer] += n
	}
	for comm, size := range r.Sizes {
		m, seen := c.members[comm]
		if !seen {
			m.missing = size
		}
		c.members[comm] = membership{m.missing - 1, max(m.begun, r.Collectives[comm])}
	}
	switch {
	case !c.last():
	case c.phase == freezing:
		c.enter(settling, Order{Kind: Settle})
	default:
		c.enter(draining, Order{Kind: Drain})
	}
}

func (c *Coordinator) seal() {
	clear(c.expect)
	c.enter(quiescing, Order{Kind: Seal})
}

// begun returns after how many collectives each communicator may change its algorithms. One that a member has yet to
// make, or has closed, is left out. Nobody knows how far that member is, so the communicator keeps what it has.
func (c *Coordinator) begun() map[uint64]uint64 {
	begun := map[uint64]uint64{}
	for comm, m := range c.members {
		if m.missing == 0 {
			begun[comm] = m.begun
		}
	}
	return begun
}

func (c *Coordinator) save() {
	c.effects.Save(c.goal)
	c.enter(saving, Order{Kind: Save, Begun: c.begun()})
	// The launcher ends a job that stops while it is frozen. So a coordinator that gets any further is to go on.
	c.goal.Stop, c.goal.Reopen = false, false
}
