package coordinator

import (
	"math"
	"time"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
)

// A schedule is the state behind checkpoint_interval and checkpoint_stop_after.
type schedule struct {
	started     bool          // The program has called Protect, so the clocks run.
	due         bool          // The clock or a signal wants a snapshot, and no attempt has committed to it.
	stopping    bool          // The clock or a signal wants the job to stop.
	periodStart time.Time     // checkpoint_interval counts from then.
	cost        time.Duration // The latest snapshot held the program for this long.

	periodic, stop timer
}

func (s *schedule) noteCost(cost time.Duration) {
	if s.cost > 0 { // One suspension while parked must not put off the next snapshot for hours.
		cost = min(cost, 4*s.cost)
	}
	s.cost = cost
}

// StartClocks is called once the program has protected its variables.
func (c *Coordinator) StartClocks() {
	limit := config.StopAfter.Get(c.env.Params())
	if !c.hasDir() && c.interval()+limit > 0 {
		c.env.Log().Warn("no snapshot will be taken: " + protocol.ErrNoDir.Error())
		return
	}
	if !c.schedule.started {
		c.schedule.started, c.schedule.periodStart = true, c.env.Clock.Now()
	}
	c.scheduleSnapshot()
	if limit > 0 {
		limit = max(limit-c.since(c.env.Started), time.Millisecond)
	}
	if !c.signals.stopAsked {
		c.schedule.stop.set(c.env.Clock.After, limit, c.insistOnStop)
	}
}

// scheduleSnapshot counts from the last snapshot, so that other attempts do not put off the next.
func (c *Coordinator) scheduleSnapshot() {
	s, next := &c.schedule, c.interval()
	if next > 0 {
		next = max(next-c.since(s.periodStart), time.Millisecond)
		c.env.Log().Debug("the next snapshot is due", "in", next, "cost", s.cost)
	}
	start, retry := s.periodStart, s.due
	if retry {
		next = time.Millisecond
	}
	s.periodic.set(c.env.Clock.After, next, func() {
		if start.Equal(s.periodStart) && (s.due || !retry) { // No attempt has seen to it meanwhile.
			c.requestDue(protocol.Goal{Snapshot: true})
		}
	})
}

// requestDue asks for a snapshot on behalf of the clock or a signal.
func (c *Coordinator) requestDue(goal protocol.Goal) {
	c.schedule.due = true
	c.protocol.Request(goal)
}

// insistOnStop asks for a stop again and again, in case an attempt fails.
func (c *Coordinator) insistOnStop() {
	c.schedule.stopping = true
	c.requestDue(protocol.Goal{Snapshot: true, Stop: true})
	c.schedule.stop.set(c.env.Clock.After, min(5*time.Second, config.Grace.Get(c.env.Params())/5), c.insistOnStop)
}

func (c *Coordinator) interval() time.Duration {
	set := c.env.Params()
	switch entry, _ := set.Lookup(config.Interval.Name); {
	case entry.Value != "auto":
		return config.Interval.Get(set)
	case c.schedule.cost == 0: // An early snapshot measures the cost.
		return min(config.MTBF.Get(set)/100, time.Minute)
	default:
		return daly(c.schedule.cost, config.MTBF.Get(set))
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
