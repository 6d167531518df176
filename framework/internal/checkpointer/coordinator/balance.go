package coordinator

import "github.com/mca/mca/framework/internal/checkpointer/protocol"

// A balanceSum adds up the balances of some ranks.
type balanceSum struct{ ranks, net, waiting int }

// Balance adds up what the ranks have sent and received between a restore and a safe point, and warns if a message
// seems to be repeated or taken early. A set-up that receives all its own messages adds up to nothing.
//
// Unless the cut is free, a step that sends ahead of its safe point also leaves such a message in the snapshot.
// So if the snapshot had no messages, the program is taken to have meant a surplus.
func (c *Coordinator) Balance(b protocol.Balance) {
	sum := c.balances[b.AtSite]
	sum = balanceSum{sum.ranks + 1, sum.net + b.Net, sum.waiting + b.Waiting}
	c.balances[b.AtSite] = sum
	when := "between the restore and the first safe point"
	if b.AtSite {
		when = "between the restore and the safe point of the snapshot"
	}
	const advice = "; keep one SafePoint, first in the loop"
	switch {
	case sum.ranks < c.env.Ranks:
	case sum.net > 0 && (sum.waiting > 0 || c.env.FreeCut):
		c.env.Log().Warn("a message was sent " + when + ", so it may have been sent twice" + advice)
	case sum.net < 0 && sum.waiting > 0:
		c.env.Log().Warn("a saved message was received " + when + ", so it may have been taken a step early" + advice)
	}
}
