package checkpointer

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// A coordinator gives protocol.Coordinator its clock, its messages and its store.
// Everything reaches it as a function, which runs on its one goroutine.
type coordinator struct {
	*Control
	protocol *protocol.Coordinator
	events   chan func()
	whenIdle chan struct{}
	started  time.Time

	lockFile *os.File
	listing  *snapshot.Directory // when the run began
	finished *snapshot.Run       // It is the earlier run, if this one restarts a job that had finished.
	tenure   *snapshot.Tenure
	damaged  map[int]bool
	storeMu  sync.Mutex // It keeps calls to the store in turn, and guards tenure.

	told bulletin

	ticking bool          // the program has called Protect
	cost    time.Duration // how long the latest snapshot held the program

	due        bool      // The clock or a signal wants a snapshot, and no attempt has committed to it.
	periodFrom time.Time // checkpoint_interval counts from then.
	toldOfWait bool
	paces      []pace // There is one for each rank.

	periodic, stopping   *time.Timer
	deadline, lastChance *stream.Watchdog

	stopSignalled, insisting bool
	stopSignal               syscall.Signal
	savedSinceSignal         bool
	burst                    map[int]bool // ranks that have passed on the latest signal
	burstAt                  time.Time

	round
	desk
}

// A round is one attempt.
type round struct {
	attempt     int
	committed   bool
	parked      time.Time // for a snapshot; zero once the ranks are let go
	place       snapshot.Place
	placed      bool
	keepData    bool
	wasDue      bool
	allowance   time.Duration // Slow steps have earned the ranks this much beyond checkpoint_timeout.
	stopPlacing context.CancelFunc
	changes     []params.Setting
	shares      []snapshot.Share
	outcome     jobctl.Reply
}

func newCoordinator(c *Control) *coordinator {
	d := &coordinator{Control: c, events: make(chan func(), 64), started: time.Now().Add(-c.rt.Handoff().Elapsed), damaged: map[int]bool{}}
	d.paces = slices.Repeat([]pace{{since: time.Now()}}, c.rt.ID.Size)
	d.protocol = protocol.NewCoordinator(c.rt.ID.Size, c.rt.Config.FreeCut, d)
	return d
}

func (d *coordinator) post(event func()) {
	select {
	case d.events <- event:
	case <-d.ctx.Done():
	}
}

func (d *coordinator) open() {
	handle(d.Control, reportTag, func(_ int, r report) { d.post(func() { d.take(r) }) })
	handle(d.Control, signalTag, func(origin int, s signalled) { d.post(func() { d.signalled(origin, s) }) })
	d.sumBalances()
	d.openDesk()
	d.workers.Go(func() {
		for {
			select {
			case event := <-d.events:
				event()
			case <-d.ctx.Done():
				return
			}
			if d.whenIdle != nil && d.protocol.Idle() {
				close(d.whenIdle)
				return
			}
		}
	})
}

func (d *coordinator) take(r report) {
	if r.Share != nil && r.Attempt == d.attempt && d.shares != nil {
		d.shares[r.Rank] = *r.Share
	}
	if r.Kind == protocol.Counted && r.Attempt == d.attempt {
		d.paces[r.Rank].count = r.Count
	}
	holding := d.protocol.Holding()
	d.protocol.Report(r.Report)
	if !holding && d.protocol.Holding() && d.patient() {
		d.allowance = 2 * d.slowestStep()
		d.startTimeout()
	}
}

// Begin is one of protocol.Effects, as are Send, Commit, Publish and Finish.
func (d *coordinator) Begin(attempt int) {
	d.round = round{attempt: attempt}
	d.protocol.SetAsync(config.Async.Get(d.params()))
	d.startTimeout()
	d.log().Debug("attempt begins", "attempt", attempt)
}

func (d *coordinator) Send(rank int, o protocol.Order) {
	if (o.Kind == protocol.Resume || o.Kind == protocol.End) && !d.parked.IsZero() {
		cost := time.Since(d.parked)
		if d.cost > 0 { // One suspension while parked must not put off the next snapshot for hours.
			cost = min(cost, 4*d.cost)
		}
		d.cost, d.parked = cost, time.Time{}
	}
	if err := send(d.Control, rank, orderTag, order{o, d.place, d.keepData, d.changes}); err != nil {
		d.log().Debug("could not send an order", "to", rank, "error", err) // a broken tree ends the job
	}
}

func (d *coordinator) Commit(goal protocol.Goal) {
	d.committed, d.serving, d.waiting = true, d.waiting, nil
	for _, t := range d.serving {
		d.changes = append(d.changes, t.Settings...)
	}
	d.wasDue, d.due = d.due, false
	d.startTimeout()
	if goal.Snapshot {
		d.parked, d.shares = time.Now(), make([]snapshot.Share, d.rt.ID.Size)
		d.findPlace()
	}
}

func (d *coordinator) Finish(end protocol.Order) {
	d.watch(&d.deadline, 0, nil)
	d.restartPaces()
	if d.stopPlacing != nil {
		d.stopPlacing()
	}
	if !d.committed {
		d.serving, d.waiting = d.waiting, nil
		if len(d.serving) == 0 { // Otherwise it was a tool's time that ran out, and the snapshot is still due.
			d.wasDue, d.due = d.due, false
		}
	}
	if d.wasDue || d.outcome.Snapshot > 0 {
		d.periodFrom = time.Now()
	}
	if end.Err != "" {
		if d.outcome.Err = "the attempt failed, and the job goes on: " + end.Err; strings.HasSuffix(end.Err, protocol.Returned) {
			d.outcome.Err = "the job is finishing: " + end.Err
		} else {
			d.log().Warn(d.outcome.Err)
			event := d.outcome.Err
			d.workers.Go(func() { d.record("%s", event) }) // The directory may be what hangs.
		}
	}
	if end.Goal.Stop {
		d.announce(func(n *jobctl.News) { n.Stopped, n.Moving = true, !d.insisting && d.onlyToMove() })
	}
	if end.Goal.Reopen {
		d.progress(d.serving, "closing and reopening the transports")
		d.leaveCards(true)
		d.watch(&d.deadline, config.Timeout.Get(d.params()), d.explainReopening)
		return
	}
	d.answer(d.outcome, notReopened(end), false)
	if d.ticking {
		d.scheduleSnapshot()
	}
}

// notReopened says why an attempt that has succeeded did not reopen the transports.
func notReopened(end protocol.Order) string {
	if !end.Goal.Stop {
		return ""
	}
	return "the job was stopped meanwhile, so nothing was reopened or applied; give any new settings to mca restart"
}

func (d *coordinator) reopened(refused error) {
	d.watch(&d.deadline, 0, nil)
	problem := ""
	if refused != nil {
		problem = "the new settings do not work, and the job goes on with the old ones: " + refused.Error()
		d.log().Warn(problem)
	} else {
		d.announce(func(n *jobctl.News) { n.Changes = config.Amend(n.Changes, d.changes) })
	}
	d.leaveCards(false)
	d.answer(d.outcome, problem, true)
	if d.ticking {
		d.startClocks()
	}
	d.tellStop()
	d.protocol.Reopened()
}

// awaitIdle ends the coordinator's goroutine once no attempt is under way.
func (d *coordinator) awaitIdle() error {
	idle := make(chan struct{})
	d.post(func() { d.whenIdle = idle })
	select {
	case <-idle:
		return nil
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	}
}

// close is called once the coordinator's goroutine has ended.
func (d *coordinator) close() {
	d.schedule(&d.periodic, 0, nil)
	d.schedule(&d.stopping, 0, nil)
	d.deadline.Stop()
	d.lastChance.Stop()
	if d.lockFile != nil {
		d.lockFile.Close()
	}
	d.closeDesk()
}
