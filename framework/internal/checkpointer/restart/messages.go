package restart

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// Members describes communicators as a manifest does: each by its world ranks, with runs written as in "0-3,7".
func Members(comms []comm.State) (all []string) {
	for _, c := range comms {
		var runs []string
		for i := 0; i < c.Size; i++ {
			first := c.World(i)
			for i+1 < c.Size && c.World(i+1) == c.World(i)+1 {
				i++
			}
			run := fmt.Sprint(first)
			if c.World(i) > first {
				run += fmt.Sprint("-", c.World(i))
			}
			runs = append(runs, run)
		}
		all = append(all, strings.Join(runs, ","))
	}
	return all
}

// injectMessages queues the saved messages ahead of any new ones.
func (r *Restorer) injectMessages(p *snapshot.Portion, data []byte, comms []comm.State) error {
	if !p.SameRanks { // Only a snapshot without messages can be restored on other ranks.
		return nil
	}
	if now := Members(comms); !slices.Equal(now, p.Saved.Communicators) {
		return fmt.Errorf("rank %d made communicators of ranks %q before Protect, but for snapshot %d it had made %q",
			r.rt.ID.Rank, now, p.Number, p.Saved.Communicators)
	}
	for _, m := range p.Saved.Messages {
		c := comms[m.Communicator]
		if m.Source >= c.Size {
			return fmt.Errorf("snapshot %d has a message from a rank that does not exist", p.Number)
		}
		envelope := p2p.Envelope{Context: c.Context, Source: int32(m.Source), Tag: int32(m.Tag)}
		if err := r.rt.Engine.Inject(c.World(m.Source), p2p.Held{Envelope: envelope, Data: data[:m.Size]}); err != nil {
			return err
		}
		if r.rt.Tracer != nil {
			r.rt.Tracer.Restored(c.Context, c.World(m.Source), m.Tag)
		}
		data = data[m.Size:]
	}
	return nil
}
