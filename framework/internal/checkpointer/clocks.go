package checkpointer

import (
	"math"
	"time"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
)

// schedule replaces a timer with one that posts the event, or with none for 0.
func (d *coordinator) schedule(timer **time.Timer, after time.Duration, event func()) {
	if *timer != nil {
		(*timer).Stop()
	}
	if after > 0 {
		*timer = time.AfterFunc(after, func() { d.post(event) })
	}
}

// startClocks is called once the program has protected its variables.
func (d *coordinator) startClocks() {
	limit := config.StopAfter.Get(d.params())
	if d.Dir() == "" && d.interval()+limit > 0 {
		d.log().Warn("no snapshot will be taken: " + needDir)
		return
	}
	if !d.ticking {
		d.periodFrom = time.Now()
	}
	d.scheduleSnapshot()
	if limit > 0 {
		limit = max(limit-time.Since(d.started), time.Millisecond)
	}
	if !d.stopSignalled {
		d.schedule(&d.stopping, limit, d.insistOnStop)
	}
	d.ticking = true
}

// scheduleSnapshot counts from the last snapshot, so that other attempts do not put off the next.
func (d *coordinator) scheduleSnapshot() {
	next := d.interval()
	if next > 0 {
		next = max(next-time.Since(d.periodFrom), time.Millisecond)
		d.log().Debug("the next snapshot is due", "in", next, "cost", d.cost)
	}
	from, retry := d.periodFrom, d.due
	if retry {
		next = time.Millisecond
	}
	d.schedule(&d.periodic, next, func() {
		if from.Equal(d.periodFrom) && (d.due || !retry) { // No attempt has seen to it meanwhile.
			d.requestDue(protocol.Goal{Snapshot: true})
		}
	})
}

// requestDue asks for a snapshot on behalf of the clock or a signal.
func (d *coordinator) requestDue(goal protocol.Goal) {
	d.due = true
	d.protocol.Request(goal)
}

// insistOnStop keeps asking, in case an attempt fails.
func (d *coordinator) insistOnStop() {
	d.insisting = true
	d.requestDue(protocol.Goal{Snapshot: true, Stop: true})
	d.schedule(&d.stopping, min(5*time.Second, config.Grace.Get(d.params())/5), d.insistOnStop)
}

func (d *coordinator) interval() time.Duration {
	switch entry, _ := d.params().Lookup(config.Interval.Name); {
	case entry.Value != "auto":
		return config.Interval.Get(d.params())
	case d.cost == 0: // an early snapshot measures it
		return min(config.MTBF.Get(d.params())/100, time.Minute)
	default:
		return daly(d.cost, config.MTBF.Get(d.params()))
	}
}

// daly returns the computing time between snapshots that loses least, by the
// higher-order estimate in J. T. Daly, Future Generation Computer Systems 22 (2006).
func daly(cost, mtbf time.Duration) time.Duration {
	if cost >= 2*mtbf {
		return mtbf
	}
	ratio := float64(cost) / (2 * float64(mtbf))
	return time.Duration(math.Sqrt(2*float64(cost)*float64(mtbf))*(1+math.Sqrt(ratio)/3+ratio/9)) - cost
}
