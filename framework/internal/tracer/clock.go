package tracer

import (
	"time"

	"github.com/mca/mca/framework/internal/hw"
)

// ticks are a clock's own unit, counted from its origin.
type ticks int64

// A clock times calls. Reading the system's clock twice would add half to the latency of a short message, so where
// only sums are wanted it reads the processor's counter, whose rate is known afterwards. Otherwise a tick is a
// nanosecond.
type clock struct {
	origin  time.Time
	counted bool
	first   int64 // This was the counter at the origin.
}

func newClock(forEvents bool) clock {
	if forEvents || !hw.HasCounter() {
		return clock{origin: time.Now()}
	}
	return clock{time.Now(), true, hw.Counter()}
}

func (c *clock) now() ticks {
	if c.counted {
		return ticks(hw.Counter() - c.first)
	}
	return ticks(time.Since(c.origin))
}

// scale returns the function that converts ticks, given that it is now.
func (c *clock) scale(now ticks) func(ticks) time.Duration {
	if !c.counted {
		return func(t ticks) time.Duration { return time.Duration(t) }
	}
	tick := float64(time.Since(c.origin)) / float64(max(now, 1))
	return func(t ticks) time.Duration { return time.Duration(float64(t) * tick) }
}
