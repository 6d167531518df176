package control

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/contact"
	"github.com/mca/mca/framework/internal/cut"
	"github.com/mca/mca/framework/internal/rank"
	"github.com/mca/mca/params"
)

// A coordinator gives cut.Coordinator its clock, its messages and its store.
// Everything reaches it as a function, which runs on its one goroutine.
type coordinator struct {
	*Control
	protocol *cut.Coordinator
	events   chan func()
	next     func() // for the protocol, which must not be called from its own effects
	whenIdle chan struct{}
	started  time.Time

	lockFile *os.File
	listing  *snapshot.Directory // when the run began
	tenure   *snapshot.Tenure
	damaged  map[int]bool

	told bulletin

	ticking bool          // the program has called Protect
	cost    time.Duration // how long the latest snapshot held the program

	deadline, periodic, stopping, lastChance *time.Timer
	stopSignalled, insisting                 bool
	burst                                    map[int]bool // ranks that have passed on the latest signal
	burstAt                                  time.Time

	round
	desk
}

// A round is one attempt.
type round struct {
	attempt   int
	committed bool
	parked    time.Time // for a snapshot; zero once the ranks are let go
	place     snapshot.Place
	problem   string
	changes   []params.Setting
	shares    []snapshot.Share
	outcome   contact.Reply
}

func newCoordinator(c *Control) *coordinator {
	d := &coordinator{Control: c, events: make(chan func(), 64), started: time.Now().Add(-c.rt.Handoff().Elapsed), damaged: map[int]bool{}}
	d.protocol = cut.NewCoordinator(c.rt.ID.Size, c.rt.Config.FreeCut, d)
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
	handle(d.Control, signalTag, func(origin int, stop bool) { d.post(func() { d.signalled(origin, stop) }) })
	d.openDesk()
	d.workers.Go(func() {
		for {
			select {
			case d.next = <-d.events:
			case <-d.ctx.Done():
				return
			}
			for d.next != nil {
				event := d.next
				d.next = nil
				event()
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
	d.protocol.Report(r.Report)
}

// Begin is one of cut.Effects, as are the methods down to Finish.
func (d *coordinator) Begin(attempt int) {
	d.round = round{attempt: attempt}
	limit := timeout.Get(d.params())
	d.protocol.SetAsync(async.Get(d.params()))
	d.schedule(&d.deadline, limit, func() { d.protocol.TimeOut(attempt, fmt.Sprint("checkpoint_timeout=", limit)) })
	d.log().Debug("attempt begins", "attempt", attempt)
}

func (d *coordinator) Send(rank int, o cut.Order) {
	if (o.Kind == cut.Resume || o.Kind == cut.End) && !d.parked.IsZero() {
		d.cost, d.parked = time.Since(d.parked), time.Time{}
	}
	if err := send(d.Control, rank, orderTag, order{o, d.place, d.problem, d.changes}); err != nil {
		d.log().Debug("could not send an order", "to", rank, "error", err) // a broken tree ends the job
	}
}

func (d *coordinator) Commit(goal cut.Goal) {
	d.committed, d.serving, d.waiting = true, d.waiting, nil
	for _, t := range d.serving {
		d.changes = append(d.changes, t.Settings...)
	}
	if !goal.Snapshot {
		return
	}
	d.parked = time.Now()
	err := d.claim(d.ctx)
	if err == nil {
		d.place, err = d.tenure.Place(d.ctx, d.attempt)
	}
	d.problem, d.shares = text(err), make([]snapshot.Share, d.rt.ID.Size)
	d.progress(d.serving, fmt.Sprint("all ranks are parked; writing snapshot ", d.place.Number))
}

func (d *coordinator) Publish() {
	d.next = func() {
		m, err := d.tenure.Publish(d.ctx, d.place, d.describeRun(), d.shares)
		if err == nil {
			d.outcome.Snapshot, d.outcome.Bytes = m.Number, m.StoredSize()
			d.log().Info("snapshot is durable", "snapshot", m.Number, "bytes", d.outcome.Bytes)
			d.announce(func(n *contact.News) { n.Saved = m.Number })
			d.record("snapshot %d is durable: %d ranks, %d bytes", m.Number, m.Ranks, d.outcome.Bytes)
			if err := d.tenure.Prune(d.ctx, keep.Get(d.params()), d.damaged); err != nil {
				d.log().Warn("could not remove old snapshots", "error", err)
			}
		}
		d.protocol.Published(text(err))
	}
}

func (d *coordinator) Finish(end cut.Order) {
	d.schedule(&d.deadline, 0, nil)
	if !d.committed {
		d.serving, d.waiting = d.waiting, nil
	}
	if end.Err != "" {
		if d.outcome.Err = "the attempt failed, and the job goes on: " + end.Err; strings.HasSuffix(end.Err, cut.Returned) {
			d.outcome.Err = "the job is finishing: " + end.Err
		} else {
			d.log().Warn(d.outcome.Err)
			d.record("%s", d.outcome.Err)
		}
	}
	if end.Goal.Stop {
		d.announce(func(n *contact.News) { n.Stopped, n.Moving = true, !d.insisting && d.onlyToMove() })
	}
	if end.Goal.Reopen {
		d.progress(d.serving, "closing and reopening the transports")
		return
	}
	d.answer(d.outcome, false)
	if d.ticking {
		d.scheduleSnapshot()
	}
}

func (d *coordinator) reopened(refused error) {
	if refused != nil {
		d.outcome.Err = "the new settings do not work, and the job goes on with the old ones: " + refused.Error()
		d.log().Warn(d.outcome.Err)
	} else {
		d.announce(func(n *contact.News) { n.Changes = rank.Amend(n.Changes, d.changes) })
	}
	d.leaveCards()
	if d.answer(d.outcome, true); d.ticking {
		d.startClocks()
	}
	d.protocol.Reopened()
}

// finish waits until no attempt is under way, and records whether the run came to its end.
func (d *coordinator) finish(complete bool) error {
	idle := make(chan struct{})
	d.post(func() { d.whenIdle = idle })
	select {
	case <-idle:
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	}
	if complete && d.tenure != nil {
		if err := d.tenure.Finish(d.ctx, d.describeRun()); err != nil {
			d.log().Warn("could not record that the job has finished", "error", err)
		}
	}
	return nil
}

// close is called once the coordinator's goroutine has ended.
func (d *coordinator) close() {
	for _, timer := range []**time.Timer{&d.deadline, &d.periodic, &d.stopping, &d.lastChance} {
		d.schedule(timer, 0, nil)
	}
	if d.lockFile != nil {
		d.lockFile.Close()
	}
	d.closeDesk()
}
