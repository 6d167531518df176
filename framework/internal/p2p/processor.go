package p2p

import (
	"hash/crc32"
	"runtime"
	"sync"
	"time"

	"github.com/mca/mca/framework/bootstrap"
)

// A processor is contended if a yield switches to another thread, which the kernel counts.
// Asking that, rather than counting ranks and cores, also gets right the ranks that are
// idle and the load that is not ours. Waiters then yield after every empty poll.
const (
	// Asking takes two more system calls, so each switch that is seen doubles the
	// number of yields that go unwatched, up to 1<<maxDoublings.
	maxDoublings = 5
	// calmYields in a row without a switch end the contention.
	calmYields = 8
	// Without contention a waiter polls for as long as this many system calls would take
	// between yields. So it is seldom in the kernel when its message comes, however dear they are.
	callsPerYield = 64

	// The kernel tends to wake a rank on its waker's processor, and then leaves the
	// two to take turns for tens of milliseconds beside an idle one. So a rank that
	// has seen this many switches moves to its home processor, which spreads the ranks
	// evenly. In between the kernel is free to know better.
	restlessSwitches = 3
	settleTime       = 50 * time.Millisecond
)

// systemCallTime is the least that a few system calls took, since anything more was an interruption.
var systemCallTime = sync.OnceValue(func() time.Duration {
	least := time.Hour
	for range 5 {
		start := now()
		contextSwitches()
		least = min(least, now()-start)
	}
	return least
})

// A processor is what a rank knows of the one that it runs on.
type processor struct {
	pollTime  time.Duration // A waiter polls this long between yields, unless there is contention.
	nextYield time.Duration
	switches  int // It counts those seen since the contention began, and is 0 when there is none.
	calm      int // It counts watched yields in a row that did not switch.
	unwatched int // This many yields are to pass before the next is watched.

	moved    time.Duration // The rank last went to its home processor then.
	homeCPU  int           // It differs among the job's ranks on this host.
	together int           // It is how many those are.
}

func newProcessor(id bootstrap.Identity) processor {
	index, _ := id.LocalIndex(id.Rank)
	return processor{
		pollTime: callsPerYield * systemCallTime(), moved: -settleTime,
		homeCPU: int(crc32.ChecksumIEEE([]byte(id.Job))>>8) + index, together: len(id.Local),
	}
}

func (p *processor) contended() bool { return p.switches > 0 }

// yield lets other goroutines run, and then other processes if any may want to.
func (e *Engine) yield() {
	unwatched := e.unwatched > 0
	watched := !unwatched && (e.contended() || now() >= e.nextYield)
	if unwatched {
		e.unwatched--
	}
	e.woken = false
	e.mu.Unlock()
	runtime.Gosched()
	switched := false
	if unwatched {
		yieldProcessor()
	} else if watched {
		switched = yieldSwitches()
	}
	e.mu.Lock()
	if watched {
		e.observe(switched, now())
	}
}

func yieldSwitches() bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := contextSwitches()
	yieldProcessor()
	return contextSwitches() != before
}

// observe takes note of a watched yield that ended at time t.
func (p *processor) observe(switched bool, t time.Duration) {
	p.nextYield = t + p.pollTime
	if !switched {
		p.calm++
		if p.calm >= calmYields {
			p.switches = 0
		}
		return
	}
	p.calm, p.unwatched = 0, 1<<min(p.switches, maxDoublings)
	p.switches++
	if p.switches >= restlessSwitches && p.together > 1 && t >= p.moved+settleTime {
		p.moved = t
		moveToProcessor(p.homeCPU)
	}
}
