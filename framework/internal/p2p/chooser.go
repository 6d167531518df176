package p2p

import (
	"math/bits"
	"time"

	"github.com/mca/mca/framework/internal/p2p/idle"
)

// A chooser picks the protocol for a peer's long messages of one size class: a direct copy, or
// frames. Which is faster depends on the processor, on how far apart the two cores are just now,
// and on what the program has done with its buffers. So the receiver times both from time to time:
//
//	use the faster one for a while; time it a few times; time the other as often; compare
type chooser struct {
	frames bool             // Frames were the faster.
	left   int              // This many messages are left in the cycle.
	best   [2]time.Duration // These are the least times for a mebibyte, directly and in frames.
}

const (
	// trials is enough for the last to find the caches warm.
	trials = 3
	// A run of minRun messages follows a close result. It is longer the more the loser lost by, so
	// that trying it again costs about a hundredth of the time.
	minRun, maxRun = 128, 8192
)

// A trial is a transfer that is being timed.
type trial struct {
	best  *time.Duration
	start time.Duration
}

// next reports whether the next message is to come in frames, and where its time belongs if it is a trial.
func (c *chooser) next() (frames bool, best *time.Duration) {
	if c.left == 0 {
		c.compare()
	}
	c.left--
	switch {
	case c.left >= 2*trials:
		return c.frames, nil
	case c.left >= trials:
		return c.frames, c.bestOf(c.frames)
	default:
		return !c.frames, c.bestOf(!c.frames)
	}
}

func (c *chooser) bestOf(frames bool) *time.Duration {
	if frames {
		return &c.best[1]
	}
	return &c.best[0]
}

// compare starts a new cycle. A trial that is still under way counts towards the next comparison.
func (c *chooser) compare() {
	winner, loser := *c.bestOf(c.frames), *c.bestOf(!c.frames)
	c.best, c.left = [2]time.Duration{}, minRun/8+2*trials
	if winner == 0 || loser == 0 { // Nothing has been timed yet.
		return
	}
	if loser < winner {
		c.frames, winner, loser = !c.frames, loser, winner
	}
	c.left = int(min(max(100*trials*(loser-winner)/winner, minRun), maxRun)) + 2*trials
}

// skip gives up the rest of the run, and returns how long that was.
func (c *chooser) skip() int {
	run := c.left - 2*trials
	c.left -= run
	return run
}

// chooseFrames reports whether a message that could be copied directly is to come in frames.
// If so, its sender may send the next eager messages of such a size whole.
func (e *Engine) chooseFrames(r *request, a *arrival) (frames bool, eager int) {
	p := a.from
	if !p.limits.Compare {
		return false, 0
	}
	if p.choosers == nil {
		p.choosers = new([bits.UintSize]chooser)
	}
	c := &p.choosers[sizeClass(len(r.buf))]
	frames, best := c.next()
	if best != nil {
		r.trial = trial{best, idle.Now()}
	} else if frames && a.credited {
		eager = c.skip()
	}
	return frames, eager
}

// endTrial records the time of a long message that has arrived. Time spent behind another trial is not its own.
func (e *Engine) endTrial(r *request) {
	if r.trial.best == nil {
		return
	}
	t := idle.Now()
	cost := (t-max(r.trial.start, e.trialEnded))<<20/time.Duration(len(r.buf)) + 1
	if best := r.trial.best; *best == 0 || cost < *best {
		*best = cost
	}
	e.trialEnded, r.trial = t, trial{}
}
