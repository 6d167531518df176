package p2p

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p/idle"
)

// progressInterval is how long transfers may stand still after a caller stops polling.
const progressInterval = time.Millisecond

type progressState struct {
	callerPolls uint64        // It rises whenever a caller polls.
	sweeps      atomic.Uint64 // It rises with each poll of all btls, and is read without the lock.
	kicked      bool          // The progress goroutine must take over now.

	kick         chan struct{} // It ends the progress goroutine's nap.
	asleep       atomic.Bool   // The progress goroutine is in the sleeper.
	sleeper      *idle.Sleeper
	progressDone sync.WaitGroup
}

// progress moves what can be moved.
func (e *Engine) progress() (moved bool) {
	if len(e.busy) > 0 {
		moved = e.flush()
	}
	if e.failure != nil {
		return false
	}
	if e.reading.len > 0 {
		e.read()
		moved = true
	}
	if len(e.eagerRTS) > 0 { // A rank that is never idle must not hold up their senders either.
		e.absorbEagerRTS(4 * cheapPolls)
	}
	if len(e.meetings) > 0 && e.endMeetings() {
		return true
	}
	hw.Publish(&e.sweeps, e.polls)
	for _, m := range e.modules {
		moved = m.Module.Poll() || moved
	}
	return moved
}

// progressBatch makes a bounded amount of progress.
func (e *Engine) progressBatch() (moved bool) {
	e.polls++
	e.absorbEagerRTS(0)
	for i := 0; i < costlyPolls && e.progress(); i++ {
		moved = true
	}
	return moved
}

// progressAll is progressBatch for a caller that can also free the lock, as schedules need.
func (e *Engine) progressAll() (moved bool) {
	moved = e.progressBatch()
	return e.advance() || moved
}

// progressOrYield makes progress for a call that must not wait. The caller may be
// in a loop of its own, so when nothing moves it yields as a waiter would.
func (e *Engine) progressOrYield() {
	e.markPolling()
	if !e.progressAll() {
		e.yield()
	}
}

// Poll is progressOrYield for a caller that waits for something which the engine cannot see.
func (e *Engine) Poll() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.progressOrYield()
}

// markPolling tells the progress goroutine to stay out of the way.
func (e *Engine) markPolling() {
	e.callerPolls++
	e.Wake()
}

// progressLoop is the progress goroutine, which keeps transfers moving while the
// program computes or all its callers are parked. It alone sleeps on the
// modules' descriptors. While callers poll it only naps, and wants neither the
// lock nor a wake-up from any peer.
func (e *Engine) progressLoop() {
	timer := time.NewTimer(progressInterval)
	defer timer.Stop()
	e.mu.Lock()
	defer e.mu.Unlock()
	var descriptors []int
	for seen, lastMove := e.callerPolls, time.Duration(0); e.modules != nil; {
		callers := e.spinners > 0 || e.callerPolls != seen && !e.kicked
		seen, e.kicked = e.callerPolls, false
		switch {
		case e.failure != nil:
			e.mu.Unlock()
			<-e.kick
			e.mu.Lock()
		case callers:
			e.nap(timer)
			if e.spinners == 0 && e.modules != nil {
				e.progressAll()
			}
		case e.progressAll():
			lastMove = idle.Now()
			e.mu.Unlock()
			e.mu.Lock()
		case idle.Now()-lastMove < 2*e.processor.PollTime && !e.servesBehindProgram():
			e.yield() // More is likely to follow, and a sleep takes several system calls.
		default:
			descriptors = e.sleep(descriptors[:0])
		}
	}
}

// nap frees the lock, and returns with it when kicked or when no caller has polled for a while.
func (e *Engine) nap(timer *time.Timer) {
	e.mu.Unlock()
	for seen := e.sweeps.Load(); ; {
		timer.Reset(progressInterval)
		select {
		case <-e.kick:
			e.mu.Lock()
			return
		case <-timer.C:
			// While callers poll every btl there is nothing to do, and taking the lock would cost them its bias.
			sweeps := e.sweeps.Load()
			if sweeps == seen && e.mu.TryLock() {
				return
			}
			seen = sweeps
		}
	}
}

// sleep arms the modules, which look once more, and sleeps until one of them or Wake
// ends that. It returns its argument for reuse.
func (e *Engine) sleep(descriptors []int) []int {
	e.sleeper.Reset()
	e.asleep.Store(true)
	defer e.asleep.Store(false)
	for _, m := range e.modules {
		fd, quiet := m.Module.Arm()
		if !quiet {
			e.yield() // What is coming may be a frame whose writer is waiting for this processor.
			return descriptors
		}
		if fd >= 0 {
			descriptors = append(descriptors, fd)
		}
	}
	e.mu.Unlock()
	err := e.sleeper.Sleep(descriptors)
	e.mu.Lock()
	if err != nil {
		e.fail(err)
	}
	return descriptors
}

// kickProgress makes the progress goroutine take over at once.
func (e *Engine) kickProgress() {
	e.kicked = true
	e.Wake()
	select {
	case e.kick <- struct{}{}:
	default:
	}
}

// Wake ends the progress goroutine's sleep. It needs no lock.
func (e *Engine) Wake() {
	if e.asleep.Load() && e.asleep.Swap(false) {
		e.sleeper.Interrupt()
	}
}
