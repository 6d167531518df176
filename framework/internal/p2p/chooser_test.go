package p2p

import (
	"testing"
	"time"
)

func TestChooserFollowsTheFasterProtocol(t *testing.T) {
	var c chooser
	// share returns how many of 10,000 messages come in frames, once the chooser has had time to notice the costs.
	share := func(direct, inFrames time.Duration) (n int) {
		for i := range 2*maxRun + 10_000 {
			frames, best := c.next()
			if best != nil {
				*best = map[bool]time.Duration{false: direct, true: inFrames}[frames]
			}
			if frames && i >= 2*maxRun {
				n++
			}
		}
		return n
	}
	for _, scale := range []time.Duration{1, 1000} {
		if n := share(100*scale, 50*scale); n < 9850 || n == 10_000 {
			t.Errorf("%d use frames, which take half the time", n)
		}
		if n := share(100*scale, 400*scale); n > 50 || n == 0 {
			t.Errorf("%d use frames, which take four times as long", n)
		}
	}
}
