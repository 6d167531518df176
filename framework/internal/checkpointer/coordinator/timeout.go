package coordinator

import (
	"errors"
	"fmt"
	"time"

	"github.com/mca/mca/framework/internal/config"
)

// checkpoint_timeout keeps an attempt from holding up the job, or a tool, for long. It must not keep a job with long
// steps from ever having a snapshot. So an attempt that the clock or a signal asked for is "patient": its time starts
// when the first rank parks, and ranks that are still computing then get the time of two of their steps on top.

// A timeout is the state behind checkpoint_timeout.
type timeout struct {
	deadline  timer
	allowance time.Duration // Slow steps have earned the present attempt this much extra time.
	paces     []pace        // There is one for each rank.
	warned    bool          // The user has been told that a snapshot waits for a long step.
}

// A pace measures how fast a rank has passed safe points since an attempt last saw it move.
type pace struct {
	since       time.Time
	from, count uint64 // It had entered so many safe points then, and at the latest Ask.
}

func (c *Coordinator) slowestStep() (slowest time.Duration) {
	for _, p := range c.timeout.paces {
		if p.count > 0 { // A rank that has never had a safe point may have none at all.
			slowest = max(slowest, c.since(p.since)/time.Duration(max(p.count-p.from, 1)))
		}
	}
	return slowest
}

// restartPaces is called when an attempt ends, so that time spent parked is not taken for a step's.
func (c *Coordinator) restartPaces() {
	for rank, p := range c.timeout.paces {
		if p.count > p.from {
			c.timeout.paces[rank] = pace{c.env.Clock.Now(), p.count, p.count}
		}
	}
}

func (c *Coordinator) limit() time.Duration { return config.Timeout.Get(c.env.Params()) }

func (c *Coordinator) startTimeout() {
	c.timeout.deadline.set(c.env.Clock.AfterRunning, c.limit(), c.overdue)
}

// patient reports whether the attempt is before its commit, and no tool's time is running for it.
func (c *Coordinator) patient() bool {
	return !c.attempt.committed && (c.signals.stopAsked || c.schedule.due && len(c.requests.waiting) == 0)
}

// overdue decides on an attempt whose time is up.
func (c *Coordinator) overdue() {
	t, limit := &c.timeout, c.limit()
	named, delay := fmt.Sprint("checkpoint_timeout=", limit), c.protocol.Delay()
	patient := c.patient() && c.protocol.Gathering()
	switch {
	case delay == "":
		c.storeOverdue(named)
	case patient && !c.protocol.Holding():
		if !t.warned { // Once is enough for a program whose steps are all long.
			c.env.Log().Warn("a snapshot is due, and waits for the next safe point", "waited", limit, "reason", delay)
		}
		t.warned = true
	case patient && c.signals.stopAsked && !c.protocol.Stalled():
		c.startTimeout()
	case patient && t.allowance > 0 && !c.signals.stopAsked && !c.protocol.Stalled():
		t.deadline.set(c.env.Clock.AfterRunning, min(limit, t.allowance), c.overdue)
		t.allowance -= limit
	default:
		c.protocol.TimeOut(c.attempt.number, named)
	}
}

// storeOverdue gives up on a store that has not begun to answer, if ranks are parked for it.
// Once writing has begun, only the store's own deadline counts.
func (c *Coordinator) storeOverdue(limit string) {
	switch {
	case c.attempt.placed:
	case c.attempt.parkedAt.IsZero() || c.signals.stopAsked:
		c.env.Log().Warn("a snapshot is waiting for the store, which has not answered within " + limit)
	default:
		c.protocol.Placed(c.attempt.number, errors.New("the store did not answer within "+limit))
	}
}

// explainReopening warns of a wait that cannot be given up, since the ranks' links are down.
func (c *Coordinator) explainReopening() {
	c.env.Log().Warn("the transports have not reopened within checkpoint_timeout; a rank is suspended or one of its " +
		"modules hangs, and checkpoint_verbose=debug would show which")
}
