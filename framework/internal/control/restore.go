package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/contact"
	"github.com/mca/mca/framework/internal/p2p"
)

// restore tries the candidates in turn. All ranks fall back together.
func (c *Control) restore(ctx context.Context, state *snapshot.State, shares []snapshot.Share, comms []Communicator) error {
	listing, listErr := snapshot.List(ctx, c.rt.Store)
	var damage []string
	for _, number := range c.plan.Candidates {
		if c.coord != nil {
			c.coord.announce(func(n *contact.News) { n.From = number })
		}
		var m *snapshot.Manifest
		var messages []byte
		err := listErr
		if err == nil {
			m, err = listing.Manifest(ctx, number)
		}
		if err == nil {
			err = cmp.Or(c.distrust(m), listing.CheckFiles(m))
		}
		if err == nil {
			messages, err = state.Restore(ctx, c.rt.Store, m, shares)
		}
		v, err := c.agree(ctx, err)
		if err != nil {
			return err
		}
		if v.Damage == "" {
			_, err = c.agree(ctx, cmp.Or(c.release(m, messages, comms), state.Settle(m, len(shares))))
			if c.log().Info("restored", "snapshot", number); c.coord != nil && err == nil {
				c.coord.record("restored snapshot %d on %d ranks", number, c.rt.ID.Size)
			}
			return err
		}
		if damage = append(damage, v.Damage); c.coord != nil {
			c.log().Warn("cannot use a snapshot", "snapshot", number, "reason", c.Dir()+"/"+v.Damage)
			c.coord.record("cannot use snapshot %d: %s", number, v.Damage)
			c.coord.post(func() { c.coord.damaged[number] = true })
		}
	}
	return jobWide(fmt.Sprintf("no snapshot in %s is good, and none has been deleted: %s", c.Dir(), strings.Join(damage, "; ")))
}

// members describes a communicator, with runs of world ranks written as 0-3.
func (comm Communicator) members() string {
	var runs []string
	for i := 0; i < comm.Size; i++ {
		first := comm.World(i)
		for i+1 < comm.Size && comm.World(i+1) == comm.World(i)+1 {
			i++
		}
		if runs = append(runs, fmt.Sprint(first)); comm.World(i) > first {
			runs[len(runs)-1] += fmt.Sprint("-", comm.World(i))
		}
	}
	return strings.Join(runs, ",")
}

func describe(comms []Communicator) (all []string) {
	for _, comm := range comms {
		all = append(all, comm.members())
	}
	return all
}

// release puts the saved messages ahead of any new ones.
func (c *Control) release(m *snapshot.Manifest, data []byte, comms []Communicator) error {
	if m.Ranks != c.rt.ID.Size {
		return nil // so there are none
	}
	share := m.Shares[c.rt.ID.Rank]
	if now := describe(comms); !slices.Equal(now, share.Communicators) {
		return fmt.Errorf("rank %d made communicators of ranks %q before Protect, but for snapshot %d it had made %q", c.rt.ID.Rank, now, m.Number, share.Communicators)
	}
	for _, msg := range share.Messages {
		comm := comms[msg.Communicator]
		if msg.Source >= comm.Size {
			return fmt.Errorf("snapshot %d has a message from a rank that does not exist", m.Number)
		}
		envelope := p2p.Envelope{Context: comm.Context, Source: int32(msg.Source), Tag: int32(msg.Tag)}
		if err := c.engine.Inject(comm.World(msg.Source), p2p.Held{Envelope: envelope, Data: data[:msg.Size]}); err != nil {
			return err
		}
		data = data[msg.Size:]
	}
	return nil
}
