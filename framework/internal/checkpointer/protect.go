package checkpointer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/rte"
)

// protection is what Protect has set up.
type protection struct {
	called    bool
	state     *snapshot.State // nil until Protect has succeeded
	setUp     int             // how many communicators were made before it
	placement placement
}

// jobWide returns an error that all ranks have alike, or nil for "".
func jobWide(text string) error {
	if text == "" {
		return nil
	}
	return &rte.JobError{Status: 1, Message: text}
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
	all, err := oobtree.Reduce(ctx, c.rt.World("protect"), mine, func(a, b verdict) verdict {
		return verdict{cmp.Or(a.Fatal, b.Fatal), cmp.Or(a.Damage, b.Damage)}
	})
	return all, cmp.Or(err, jobWide(all.Fatal))
}

// A census is what the ranks bring to Protect.
type census struct {
	Share snapshot.Share
	Sent  map[int]uint64 // messages sent to each rank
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
	state.Warn = func(variable, warning string) {
		c.log().Warn("a restart does not bring a variable back as it was", "variable", variable, "reason", warning)
	}
	if observer := c.rt.Config.Observer; observer != nil {
		observer.Protect(state)
	}
	if c.Dir() != "" {
		state.NoteSetUp()
	}
	comms := c.comms()
	if c.Restarting() {
		if err := c.restore(ctx, state, shares, comms); err != nil {
			return false, err
		}
	}
	c.mu.Lock()
	if c.state, c.setUp = state, len(comms); c.Restarting() {
		c.noteRestored()
	}
	c.mu.Unlock()
	if err := c.rt.World("protect").Barrier(ctx); err != nil {
		return false, err
	}
	if c.coord != nil {
		c.coord.announce(func(n *jobctl.News) { n.Protected = true })
		c.coord.post(c.coord.startClocks)
	}
	return c.Restarting(), nil
}

// survey checks the variables across the ranks, and that set-up left no message behind.
func (c *Control) survey(ctx context.Context, vars []checkpoint.Var) (*snapshot.State, []snapshot.Share, error) {
	self := c.rt.ID.Rank
	state, err := snapshot.NewState(self, vars)
	if err == nil && c.engine.Unwaited() {
		err = fmt.Errorf("rank %d has a request pending; Wait for it first", self)
	}
	if _, err := c.agree(ctx, err); err != nil {
		return nil, nil, err
	}
	all, err := oobtree.Gather(ctx, c.rt.World("variables"), census{state.Describe(), c.engine.Sent()})
	if err != nil {
		return nil, nil, err
	}
	shares, sentTo := make([]snapshot.Share, len(all)), make([]uint64, len(all))
	for rank, theirs := range all {
		shares[rank] = theirs.Share
		for peer, n := range theirs.Sent {
			sentTo[peer] += n
		}
	}
	expect, err := oobtree.Scatter(ctx, c.rt.World("sent"), sentTo)
	if err != nil {
		return nil, nil, err
	}
	if self == 0 {
		if c.Restarting() {
			snapshot.InferParts(shares)
		}
		err = snapshot.CheckShares(shares)
	}
	_, err = c.agree(ctx, cmp.Or(err, c.leftover(ctx, expect)))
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
