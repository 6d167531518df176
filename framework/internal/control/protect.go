package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/contact"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rank"
	"github.com/mca/mca/framework/oob"
)

// protection is what Protect has set up.
type protection struct {
	called bool
	state  *snapshot.State // nil until Protect has succeeded
	setUp  int             // how many communicators were made before it
	// After a restore, and until the first safe point has compared with them:
	restored  map[string]string
	sentAtTop map[int]uint64
}

// jobWide returns an error that all ranks have alike, or nil for "".
func jobWide(text string) error {
	if text == "" {
		return nil
	}
	return &rank.JobError{Status: 1, Message: text}
}

// A verdict is the worst that some ranks met with.
type verdict struct {
	Fatal  string
	Damage string
}

func (c *Control) agree(ctx context.Context, err error) (verdict, error) {
	var mine verdict
	if damage, ok := errors.AsType[*snapshot.DamageError](err); ok {
		mine.Damage = damage.Error()
	} else if err != nil {
		mine.Fatal = err.Error()
	}
	all, err := oob.Reduce(ctx, c.rt.World("protect"), mine, func(a, b verdict) verdict {
		return verdict{cmp.Or(a.Fatal, b.Fatal), cmp.Or(a.Damage, b.Damage)}
	})
	return all, cmp.Or(err, jobWide(all.Fatal))
}

// A census is what the ranks bring to Protect.
type census struct {
	Shares map[int]snapshot.Share
	Expect map[int]uint64 // messages sent to each rank
	Err    string
}

// Protect is mpi.Protect. barrier is one among all ranks, over the btls.
func (c *Control) Protect(ctx context.Context, vars []checkpoint.Var, barrier func() error) (restored bool, err error) {
	c.mu.Lock()
	again := c.called
	c.called = true
	c.mu.Unlock()
	if again {
		return false, errors.New("it has been called already; give it all the variables at once")
	}
	// A rank that is stuck in sending a message which nobody receives must get here to be told so.
	c.engine.Absorb(true)
	defer c.engine.Absorb(false)
	if err := barrier(); err != nil {
		return false, err
	}
	state, shares, err := c.survey(ctx, vars)
	if err != nil {
		return false, err
	}
	comms := c.comms()
	if c.Restarting() {
		if err := c.restore(ctx, state, shares, comms); err != nil {
			return false, err
		}
	}
	c.mu.Lock()
	if c.state, c.setUp = state, len(comms); c.Restarting() {
		c.restored, c.sentAtTop = state.Digests(), c.engine.Sent()
		c.flag()
	}
	c.mu.Unlock()
	if err := c.rt.World("protect").Barrier(ctx); err != nil {
		return false, err
	}
	if c.coord != nil {
		c.coord.announce(func(n *contact.News) { n.Protected = true })
		c.coord.post(c.coord.startClocks)
	}
	return c.Restarting(), nil
}

// survey checks the variables across the ranks, and that set-up left no message behind.
func (c *Control) survey(ctx context.Context, vars []checkpoint.Var) (*snapshot.State, []snapshot.Share, error) {
	self := c.rt.ID.Rank
	mine := census{Shares: map[int]snapshot.Share{}, Expect: c.engine.Sent()}
	state, err := snapshot.NewState(self, vars)
	if err == nil && c.engine.Unwaited() {
		err = fmt.Errorf("rank %d has a request pending; Wait for it first", self)
	}
	if err != nil {
		mine.Err = err.Error()
	} else {
		mine.Shares[self] = state.Describe()
	}
	all, err := oob.Reduce(ctx, c.rt.World("protect"), mine, func(a, b census) census {
		maps.Copy(a.Shares, b.Shares)
		for peer, n := range b.Expect {
			a.Expect[peer] += n
		}
		a.Err = cmp.Or(a.Err, b.Err)
		return a
	})
	if err = cmp.Or(err, jobWide(all.Err)); err != nil {
		return nil, nil, err
	}
	shares := make([]snapshot.Share, c.rt.ID.Size)
	for rank := range shares {
		shares[rank] = all.Shares[rank]
	}
	if c.Restarting() {
		snapshot.InferParts(shares)
	}
	_, err = c.agree(ctx, cmp.Or(snapshot.CheckShares(shares), c.leftover(ctx, all.Expect[self])))
	return state, shares, err
}

func (c *Control) leftover(ctx context.Context, expect uint64) error {
	for drained := false; !drained; {
		var err error
		if drained, err = c.engine.Drained(expect); cmp.Or(err, ctx.Err()) != nil {
			return cmp.Or(err, ctx.Err())
		} else if !drained {
			time.Sleep(drainPoll)
		}
	}
	for _, h := range c.engine.Held() {
		if h.Context&1 == 0 {
			return fmt.Errorf("rank %d has not received a message from rank %d with tag %d; set-up must receive all its own messages, since a restart sends them again", c.rt.ID.Rank, h.Source, h.Tag)
		}
	}
	return nil
}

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
			err = listing.CheckFiles(m)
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
