package checkpointer

import (
	"fmt"
	"time"

	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/stream"
)

// checkpoint_timeout keeps an attempt from holding up the job, or a tool, for long. It must not keep
// a job with long steps from ever having a snapshot. So an attempt that the clock or a signal asked
// for is patient: its time starts when the first rank parks, and ranks that are still computing
// then get as long again as two of their steps have been taking.

// A pace measures how fast a rank has passed safe points since an attempt last saw it move.
type pace struct {
	since       time.Time
	from, count uint64 // It had entered so many safe points then, and at the latest Ask.
}

func (d *coordinator) slowestStep() (slowest time.Duration) {
	for _, p := range d.paces {
		if p.count > 0 { // A rank that has never had a safe point may have none at all.
			slowest = max(slowest, time.Since(p.since)/time.Duration(max(p.count-p.from, 1)))
		}
	}
	return slowest
}

// restartPaces is called when an attempt ends, so that time spent parked is not taken for a step's.
func (d *coordinator) restartPaces() {
	for rank, p := range d.paces {
		if p.count > p.from {
			d.paces[rank] = pace{time.Now(), p.count, p.count}
		}
	}
}

// watch replaces a watchdog with one that posts the event, or with none for 0.
func (d *coordinator) watch(slot **stream.Watchdog, limit time.Duration, event func()) {
	(*slot).Stop()
	*slot = nil
	if limit <= 0 {
		return
	}
	var w *stream.Watchdog
	w = stream.NewWatchdog(limit, func() {
		d.post(func() {
			if *slot == w {
				event()
			}
		})
	})
	*slot = w
}

func (d *coordinator) startTimeout() { d.watch(&d.deadline, config.Timeout.Get(d.params()), d.overdue) }

// patient reports whether the attempt is before its commit, and no tool's time is running for it.
func (d *coordinator) patient() bool {
	return !d.committed && (d.stopSignalled || d.due && len(d.waiting) == 0)
}

// overdue decides on an attempt whose time is up.
func (d *coordinator) overdue() {
	limit := config.Timeout.Get(d.params())
	named, delay := fmt.Sprint("checkpoint_timeout=", limit), d.protocol.Delay()
	patient := d.patient() && d.protocol.Gathering()
	switch {
	case delay == "":
		d.storeOverdue(named)
	case patient && !d.protocol.Holding():
		if !d.toldOfWait { // Once is enough for a program whose steps are all long.
			d.log().Warn("a snapshot is due, and waits for the next safe point", "waited", limit, "reason", delay)
		}
		d.toldOfWait = true
	case patient && d.stopSignalled && !d.protocol.Stalled():
		d.startTimeout()
	case patient && d.allowance > 0 && !d.stopSignalled && !d.protocol.Stalled():
		d.watch(&d.deadline, min(limit, d.allowance), d.overdue)
		d.allowance -= limit
	default:
		d.protocol.TimeOut(d.attempt, named)
	}
}

// storeOverdue gives up on a store that has not begun to answer, if ranks are parked for it.
// Once writing has begun, only the store's own deadline counts.
func (d *coordinator) storeOverdue(limit string) {
	switch {
	case d.placed:
	case d.parked.IsZero() || d.stopSignalled:
		d.log().Warn("a snapshot is waiting for the store, which has not answered within " + limit)
	default:
		d.protocol.Placed(d.attempt, "the store did not answer within "+limit)
	}
}

// explainDelay says what holds up a stop, while there is still time to.
func (d *coordinator) explainDelay() {
	if delay := d.protocol.Delay(); delay != "" {
		d.log().Warn("checkpoint_grace is nearly over: " + delay)
	} else if !d.protocol.Idle() && d.shares != nil {
		d.log().Warn("checkpoint_grace is nearly over, and the store has not finished with the snapshot")
	}
}

// explainReopening speaks up for a wait that cannot be given up, since the ranks' links are down.
func (d *coordinator) explainReopening() {
	d.log().Warn("the transports have not reopened within checkpoint_timeout; a rank is suspended or one of its " +
		"modules hangs, and checkpoint_verbose=debug would show which")
}
