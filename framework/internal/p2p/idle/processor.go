// Package idle owns what a rank does with its processor while it waits: it yields, and then it sleeps.
package idle

import (
	"hash/crc32"
	"runtime"
	"sync"
	"time"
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
		start := Now()
		contextSwitches()
		least = min(least, Now()-start)
	}
	return least
})

var origin = time.Now()

// Now reads a monotonic clock.
func Now() time.Duration { return time.Since(origin) }

// A Processor is what a rank knows of the one that it runs on. The caller's lock guards it.
type Processor struct {
	// PollTime is how long a waiter should poll between yields while there is no contention.
	PollTime time.Duration

	nextYield time.Duration
	switches  int // It counts those seen since the contention began, and is 0 when there is none.
	calm      int // It counts watched yields in a row that did not switch.
	unwatched int // This many yields are to pass before the next is watched.

	moved      time.Duration // The rank last went to its home processor then.
	homeCPU    int           // It differs among the job's ranks on this host.
	localRanks int
}

// NewProcessor returns the state of the rank with this index among a job's ranks on this host.
func NewProcessor(job string, index, localRanks int) Processor {
	return Processor{
		PollTime: callsPerYield * systemCallTime(), moved: -settleTime,
		homeCPU: int(crc32.ChecksumIEEE([]byte(job))>>8) + index, localRanks: localRanks,
	}
}

// Contended reports whether another thread seems to want the processor.
func (p *Processor) Contended() bool { return p.switches > 0 }

// Throttled reports whether the host's ranks cannot all spin within their cgroup's quota, and returns that.
func (p *Processor) Throttled() (quota float64, throttled bool) {
	return cpuQuota(), float64(p.localRanks) > cpuQuota()
}

// Yield lets other processes run if any may want to. It frees the lock meanwhile.
func (p *Processor) Yield(lock sync.Locker) {
	unwatched := p.unwatched > 0
	watched := !unwatched && (p.Contended() || Now() >= p.nextYield)
	if unwatched {
		p.unwatched--
	}
	lock.Unlock()
	switched := false
	if unwatched {
		yieldProcessor()
	} else if watched {
		switched = yieldSwitches()
	}
	lock.Lock()
	if watched {
		p.observe(switched, Now())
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
func (p *Processor) observe(switched bool, t time.Duration) {
	p.nextYield = t + p.PollTime
	if !switched {
		p.calm++
		if p.calm >= calmYields {
			p.switches = 0
		}
		return
	}
	p.calm, p.unwatched = 0, 1<<min(p.switches, maxDoublings)
	p.switches++
	if p.switches >= restlessSwitches && p.localRanks > 1 && t >= p.moved+settleTime {
		p.moved = t
		moveToProcessor(p.homeCPU)
	}
}
