package p2p

import (
	"hash/crc32"
	"runtime"
	"time"

	"github.com/mca/mca/framework/bootstrap"
)

const (
	// A yield that takes slowYield has run somebody else, so the processor is
	// contended and waiters yield at once, until calmYields in a row are quick.
	// Measuring this, rather than counting ranks and cores, also gets right
	// the ranks that are idle and the load that is not ours.
	slowYield  = 1500 * time.Nanosecond
	calmYields = 32

	// The kernel tends to wake a rank on its waker's processor, and then leaves
	// the two to take turns for tens of milliseconds beside an idle one. So a
	// rank that keeps having to yield moves to its seat, which spreads the ranks
	// evenly. In between the kernel is free to know better.
	restlessYields = 8
	settleTime     = 50 * time.Millisecond
)

// A processor is what a rank knows of the one that it runs on.
type processor struct {
	calm     int           // quick yields in a row
	slow     int           // slow yields since it was last calm
	moved    time.Duration // when it last went to its seat
	seat     int           // differs among the job's ranks on this host
	together int           // how many those are
}

func newProcessor(id bootstrap.Identity) processor {
	index, _ := id.LocalIndex(id.Rank)
	return processor{calm: calmYields, moved: -settleTime, seat: int(crc32.ChecksumIEEE([]byte(id.Job))>>8) + index, together: len(id.Local)}
}

func (p *processor) contended() bool { return p.calm < calmYields }

// yield lets other goroutines run, and then other processes.
func (e *Engine) yield() {
	e.woken = false
	e.mu.Unlock()
	runtime.Gosched()
	start := now()
	yieldProcessor()
	slow := now()-start > slowYield
	e.mu.Lock()
	if !slow {
		if e.calm++; !e.contended() {
			e.slow = 0
		}
		return
	}
	if e.calm, e.slow = 0, e.slow+1; e.slow >= restlessYields && e.together > 1 && start >= e.moved+settleTime {
		e.moved = start
		moveToProcessor(e.seat)
	}
}
