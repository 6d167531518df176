package checkpointer

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
)

// A restarted program resumes from Protect, so it must come back to the snapshot's safe point with the
// snapshot's variables and messages. One whose safe point is misplaced does not, and is warned of here.
// All this is on the slow path, which safe points take after a restore until there is nothing left to check.

const (
	balanceTag = "cut.balance"
	// searchLength is how many safe points the snapshot's own is looked for. A rebuilt program may not have it.
	searchLength = 10_000
)

// A placement is what is left to check after a restore.
type placement struct {
	restored map[string]string // These are the variables' digests, until the first safe point.
	balance  balance           // It is the engine's at the restore.

	site     string            // The snapshot was taken at this call of SafePoint.
	searched int               // So many safe points have been compared with it.
	before   map[string]string // It is restored, for the search.
	atSite   map[string]string // The variables had changed to these digests when the program got there.
}

// A balance is the engine's: messages sent less messages taken, and those that wait to be.
type balance struct {
	Net, Waiting int
	AtSite       bool // It was taken at the snapshot's own safe point, and not at the first.
}

func (p *placement) pending() bool { return p.restored != nil || p.site != "" }

// noteRestored starts the checks. The caller holds the lock.
func (c *Control) noteRestored() {
	p := &c.placement
	p.restored = c.state.RestoredDigests()
	p.before = p.restored
	p.balance.Net, p.balance.Waiting = c.engine.Balance()
	c.flag()
}

// checkPlacement is called at each safe point on the slow path, under the lock.
func (c *Control) checkPlacement() {
	p := &c.placement
	if c.state == nil || !p.pending() {
		return
	}
	if p.restored != nil {
		c.checkFirstSafePoint()
	} else {
		c.searchForSite()
	}
	c.flag()
}

func (c *Control) checkFirstSafePoint() {
	p := &c.placement
	changed := differing(p.restored, c.state.Digests())
	for _, name := range changed {
		c.log().Warn("a variable changed between the restore and the first safe point; "+
			"SafePoint belongs first in the loop", "variable", name)
	}
	c.reportBalance(false)
	p.restored = nil
	if len(changed) > 0 || callSite() == p.site {
		p.site = ""
	}
}

func (c *Control) reportBalance(atSite bool) {
	net, _ := c.engine.Balance()
	was := c.placement.balance
	_ = send(c, 0, balanceTag, balance{net - was.Net, was.Waiting, atSite}) // A broken tree ends the job.
}

// searchForSite finds a snapshot that was taken in the middle of a step: the variables change on the way
// to its safe point, and again before the next. Without the second change it only ended the step, which is harmless.
func (c *Control) searchForSite() {
	p := &c.placement
	p.searched++
	switch {
	case p.atSite != nil:
		if len(differing(p.atSite, c.state.Digests())) > 0 {
			c.log().Warn("the snapshot was taken at a second safe point in the loop, so the restart has done part "+
				"of a step twice; keep one SafePoint, first in the loop",
				"at", p.site, "variables", strings.Join(differing(p.before, p.atSite), ","))
		}
		p.site = ""
	case callSite() == p.site:
		p.atSite = c.state.Digests()
		if maps.Equal(p.before, p.atSite) {
			c.reportBalance(true)
			p.site = ""
		}
	case p.searched >= searchLength:
		p.site = ""
	}
}

func differing(before, now map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(name string) bool { return now[name] == before[name] })
}

// callSite names the program's call of mpi.SafePoint that the goroutine is in, with its nearest callers,
// as in "main.step:40 main.run:12". It is "" in mpi.Checkpoint and mpi.SafeRecv.
func callSite() string {
	const depth = 4
	var pcs [24]uintptr
	var site []string
	frames, inProgram := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])]), false
	for more := true; more && len(site) < depth; {
		var frame runtime.Frame
		frame, more = frames.Next()
		switch {
		case !inProgram:
			inProgram = strings.HasSuffix(frame.Function, "/framework/mpi.SafePoint")
		case strings.Contains(frame.Function, "/framework/mpi."):
			more = false
		default:
			site = append(site, fmt.Sprint(frame.Function, ":", frame.Line))
		}
	}
	return strings.Join(site, " ")
}

// sumBalances has rank 0 add up what the ranks have sent and taken on the way to a safe point. Set-up
// that takes all its own messages adds up to nothing. Unless the cut is free, a message that a step sends
// ahead of its safe point is in the snapshot too, so a surplus without any there is the program's intention.
func (c *Control) sumBalances() {
	sums, ranks := map[bool]balance{}, map[bool]int{}
	handle(c, balanceTag, func(_ int, b balance) {
		sum := sums[b.AtSite]
		sum.Net += b.Net
		sum.Waiting += b.Waiting
		sums[b.AtSite] = sum
		ranks[b.AtSite]++
		when := "between the restore and the first safe point"
		if b.AtSite {
			when = "between the restore and the safe point of the snapshot"
		}
		const advice = "; keep one SafePoint, first in the loop"
		switch {
		case ranks[b.AtSite] < c.rt.ID.Size:
		case sum.Net > 0 && (sum.Waiting > 0 || c.rt.Config.FreeCut):
			c.log().Warn("a message was sent " + when + ", so it may have been sent twice" + advice)
		case sum.Net < 0 && sum.Waiting > 0:
			c.log().Warn("a saved message was received " + when + ", so it may have been taken a step early" + advice)
		}
	})
}
