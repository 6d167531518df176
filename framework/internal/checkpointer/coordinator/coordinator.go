// Package coordinator owns rank 0's side of checkpoints. It decides when an attempt at a snapshot begins, how long it
// may take and who is told how it ended. Package protocol has the steps of an attempt.
//
// A [Coordinator] does no I/O and starts no goroutine. It is given its clock, transport and store in an [Env].
//
//	coordinator.go  runs attempts
//	schedule.go     says when a snapshot is due
//	timeout.go      says when an attempt has taken too long
//	store.go        places and publishes snapshots
//	image.go        has the launcher save the ranks whole
//	requests.go     serves the requests of tools
//	signals.go      merges the signals that ranks pass on
//	balance.go      warns of a safe point that is misplaced among messages
//	env.go          lists what a Coordinator is given
//	loop.go         has the real clock and goroutine
package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// A Coordinator runs a job's attempts, one at a time. Its methods must be called from events of its Scheduler.
type Coordinator struct {
	env      Env
	protocol *protocol.Coordinator

	attempt  attempt
	schedule schedule
	timeout  timeout
	requests requests
	signals  signals
	balances map[bool]balanceSum // The key is Balance.AtSite.

	returned     *fault.Error // A snapshot that was due has failed because this rank's program had returned.
	stillRunning timer
}

// An attempt is the state of the latest try at parking the ranks.
type attempt struct {
	number    int
	committed bool      // All ranks have parked, so later requests wait for the next attempt.
	wasDue    bool      // It serves the clock or a signal.
	parkedAt  time.Time // It is set while the ranks are held for a snapshot.
	changes   []params.Setting
	outcome   jobctl.Reply

	place       snapshot.Place
	placed      bool
	stopPlacing context.CancelFunc
	shares      []snapshot.Share
	keepData    bool // Publishing has failed, but the manifest may yet appear.

	saving      bool   // The ranks have been told to have their images taken.
	notReopened string // They have then kept their old settings, for this reason.
}

// New returns the Coordinator of a job that has just started.
func New(env Env) *Coordinator {
	c := &Coordinator{env: env, balances: map[bool]balanceSum{}}
	c.timeout.paces = slices.Repeat([]pace{{since: env.Clock.Now()}}, env.Ranks)
	c.protocol = protocol.NewCoordinator(env.Ranks, env.FreeCut, effects{c})
	if env.Images != nil {
		c.protocol.SetImages()
	}
	return c
}

// Idle reports whether no attempt is under way.
func (c *Coordinator) Idle() bool { return c.protocol.Idle() }

func (c *Coordinator) hasDir() bool { return store.Dir.Get(c.env.Params()) != "" }

func (c *Coordinator) since(t time.Time) time.Duration { return c.env.Clock.Now().Sub(t) }

// Report takes a rank's report.
func (c *Coordinator) Report(r protocol.Report) {
	if r.Share != nil && r.Attempt == c.attempt.number && c.attempt.shares != nil {
		c.attempt.shares[r.Rank] = *r.Share
	}
	if r.Kind == protocol.Counted && r.Attempt == c.attempt.number {
		c.timeout.paces[r.Rank].count = r.Count
	}
	wasHolding := c.protocol.Holding()
	c.protocol.Report(r)
	if !wasHolding && c.protocol.Holding() && c.patient() {
		c.timeout.allowance = 2 * c.slowestStep()
		c.startTimeout()
	}
}

// effects implements protocol.Effects, and keeps those methods from the Coordinator's callers.
type effects struct{ c *Coordinator }

func (e effects) Begin(number int)                { e.c.begin(number) }
func (e effects) Send(rank int, o protocol.Order) { e.c.send(rank, o) }
func (e effects) Commit(goal protocol.Goal)       { e.c.commit(goal) }
func (e effects) Save(protocol.Goal)              { e.c.save() }
func (e effects) Publish()                        { e.c.publish() }
func (e effects) Finish(end protocol.Order)       { e.c.finish(end) }

func (c *Coordinator) begin(number int) {
	c.attempt, c.timeout.allowance = attempt{number: number}, 0
	c.protocol.SetAsync(config.Async.Get(c.env.Params()))
	c.startTimeout()
	c.env.Log().Debug("attempt begins", "attempt", number)
}

func (c *Coordinator) send(rank int, o protocol.Order) {
	if (o.Kind == protocol.Resume || o.Kind == protocol.End) && !c.attempt.parkedAt.IsZero() {
		c.schedule.noteCost(c.since(c.attempt.parkedAt))
		c.attempt.parkedAt = time.Time{}
	}
	o.Place, o.KeepData, o.Settings = c.attempt.place, c.attempt.keepData, c.attempt.changes
	if o.Kind == protocol.Save && rank == 0 {
		o.Moving, o.Requests = c.onlyToMove(), c.requests.ids()
	}
	c.env.Transport.Order(rank, o)
}

func (c *Coordinator) commit(goal protocol.Goal) {
	c.attempt.committed = true
	c.requests.serve()
	for _, r := range c.requests.serving {
		c.attempt.changes = append(c.attempt.changes, r.Settings...)
	}
	c.attempt.wasDue, c.schedule.due = c.schedule.due, false
	c.startTimeout()
	if goal.Snapshot {
		c.attempt.parkedAt, c.attempt.shares = c.env.Clock.Now(), make([]snapshot.Share, c.env.Ranks)
	}
	if goal.Snapshot && c.env.Images == nil {
		c.findPlace()
	}
}

// onlyToMove reports whether the launcher has asked for the stop, and nobody else.
func (c *Coordinator) onlyToMove() bool { return !c.schedule.stopping && c.requests.onlyToMove() }

func (c *Coordinator) finish(end protocol.Order) {
	c.timeout.deadline.stop()
	c.restartPaces()
	if c.attempt.stopPlacing != nil {
		c.attempt.stopPlacing()
	}
	if !c.attempt.committed {
		c.requests.serve()
		if len(c.requests.serving) == 0 { // Otherwise a tool's time has run out, and the snapshot is still due.
			c.attempt.wasDue, c.schedule.due = c.schedule.due, false
		}
	}
	if c.attempt.wasDue || c.attempt.outcome.Snapshot > 0 {
		c.schedule.periodStart = c.env.Clock.Now()
	}
	if end.Err != nil {
		c.failed(end.Err)
	}
	notReopened := c.attempt.notReopened
	switch {
	case end.Goal.Reopen:
		c.progress("closing and reopening the transports", c.requests.serving...)
		c.env.Tools.Reopening()
		c.timeout.deadline.set(c.env.Clock.AfterRunning, c.limit(), c.explainReopening)
		return
	case end.Goal.Stop:
		moving := c.onlyToMove()
		c.env.Launcher.Update(func(r *jobctl.RunReport) { r.Stopped, r.Moving = true, moving })
		notReopened = "the job was stopped meanwhile, so nothing was reopened or applied; " +
			"give any new settings to mca restart"
	}
	c.answer(notReopened)
	if c.schedule.started {
		c.scheduleSnapshot()
	}
}

func (c *Coordinator) failed(err *fault.Error) {
	if err.Kind == fault.Returned {
		c.attempt.outcome.Err = "the job is finishing: " + err.Message
		if c.attempt.wasDue && c.returned == nil {
			// At a job's normal end the other ranks return soon, so the warning waits.
			c.returned = err
			c.stillRunning.set(c.env.Clock.AfterRunning, c.limit(), func() {
				c.env.Log().Warn("a snapshot is due, but no more can be taken: " + err.Message)
			})
		}
		return
	}
	event := "the attempt failed, and the job goes on: " + err.Message
	c.attempt.outcome.Err = event
	c.env.Log().Warn(event)
	c.env.Store.QueueRecord(event)
}

// Reopened says that the ranks have opened their transports again. If refused is set, they kept the old settings.
func (c *Coordinator) Reopened(refused error) {
	c.timeout.deadline.stop()
	problem := ""
	if refused != nil {
		problem = "the new settings do not work, and the job goes on with the old ones: " + refused.Error()
		c.env.Log().Warn(problem)
	} else {
		c.env.Launcher.Update(func(r *jobctl.RunReport) { r.Changes = config.Amend(r.Changes, c.attempt.changes) })
	}
	c.env.Tools.Reopened()
	if c.attempt.saving {
		c.saved(problem)
		return
	}
	c.answer(problem)
	if c.schedule.started {
		c.StartClocks()
	}
	c.announceStop()
	c.protocol.Reopened()
}

// Close stops the timers. It is called once no more events run.
func (c *Coordinator) Close() {
	for _, t := range []*timer{
		&c.schedule.periodic, &c.schedule.stop, &c.timeout.deadline, &c.signals.graceEnding, &c.stillRunning,
	} {
		t.stop()
	}
}
