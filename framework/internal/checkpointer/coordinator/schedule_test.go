package coordinator

import (
	"math"
	"testing"
	"time"
)

// The expected time for a unit of work, under failures that come at random, is least near Daly's interval.
func TestDalyIsNearTheOptimum(t *testing.T) {
	for _, c := range [][2]time.Duration{
		{time.Second, 24 * time.Hour}, {5 * time.Minute, 24 * time.Hour}, {5 * time.Minute, 15 * time.Minute},
	} {
		cost, mtbf := c[0].Seconds(), c[1].Seconds()
		expected := func(interval float64) float64 { return math.Expm1((interval+cost)/mtbf) / interval }
		if got := daly(c[0], c[1]).Seconds(); expected(got) > min(expected(0.98*got), expected(1.02*got)) {
			t.Errorf("for a cost of %v and an MTBF of %v, %v s is not the best interval", c[0], c[1], got)
		}
	}
	if got := daly(3*time.Hour, time.Hour); got != time.Hour {
		t.Error("a cost of over twice the MTBF gives", got)
	}
}
