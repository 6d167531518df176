package p2p

import (
	"cmp"
	"context"
	"time"

	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p/idle"
)

// A waiter polls the btl that it expects an answer from. After so many polls it looks at the
// other btls, the clock and its context. A poll is cheap if it makes no system call.
const (
	costlyPolls = 64
	cheapPolls  = 256
)

type waitState struct {
	processor idle.Processor
	spinTime  time.Duration
	polls     uint64 // It rises with each poll.

	spinners     int  // It counts the callers that are polling.
	parked       int  // It counts the callers that are asleep.
	woken        bool // A parked caller is waiting for its turn to run.
	spareWaiters []*waiter
}

// A waiter is a goroutine that waits for one of some requests.
type waiter struct {
	ready, parked bool
	signal        chan struct{}
	timer         *time.Timer
	task          *task // If it is set, this waits in place of a goroutine.
}

// mayPollPeer reports whether a waiter may poll just one btl, and keep the lock
// meanwhile. Once in a while it may not, so that the other btls are never starved.
func (e *Engine) mayPollPeer() bool {
	return (e.polls+1)%cheapPolls != 0 && len(e.busy)+e.reading.len+e.runnable.len+e.spinners == 0 && e.failure == nil
}

// maySpin reports whether a waiter may poll that btl again and again, without yielding.
func (e *Engine) maySpin() bool { return e.mayPollPeer() && !e.processor.Contended() }

// tightPolls returns how often a waiter may look for its message before it does anything else.
func (e *Engine) tightPolls() int {
	if e.processor.Contended() {
		return 0
	}
	return cheapPolls
}

// pollPeer polls only the btl of r's peer, without registering a waiter. It reports whether r is done.
func (e *Engine) pollPeer(r *request) bool {
	p := cmp.Or(r.peer, e.recent)
	if p == nil || p.expecter == nil || !e.mayPollPeer() {
		return false
	}
	e.markPolling()
	if r.role == receiving {
		e.polls++
		e.expectPosted(r)
	}
	for r.state != done && e.maySpin() {
		e.polls++
		if !p.module.Poll() {
			hw.Pause()
		}
	}
	return r.state == done
}

// await returns when one of the requests is done. It is called with the lock
// held, and releases it for a while.
func (e *Engine) await(requests ...*request) {
	var w *waiter
	if n := len(e.spareWaiters); n > 0 {
		w, e.spareWaiters = e.spareWaiters[n-1], e.spareWaiters[:n-1]
	} else {
		w = &waiter{signal: make(chan struct{}, 1), timer: time.NewTimer(finishCheckDelay)}
	}
	w.ready = false
	for _, r := range requests {
		r.waiter = w
	}
	e.markPolling()
	e.spinners++
	e.spin(w, requests)
	e.spinners--
	if !w.ready && len(e.meetings) > 0 {
		e.announceSleep()
	}
	if !w.ready {
		w.timer.Reset(finishCheckDelay)
		defer w.timer.Stop()
	}
	for !w.ready {
		if e.park(w, requests) {
			e.checkFinishedPeers(requests)
		}
		for _, r := range requests {
			e.checkContext(r)
		}
		e.advance()
	}
	for _, r := range requests {
		r.waiter = nil
	}
	e.spareWaiters = append(e.spareWaiters, w)
}

// spin polls until w is ready, or nothing has moved for spinTime.
func (e *Engine) spin(w *waiter, requests []*request) {
	var likely *peer // Its module may change whenever the lock is free.
	polls := costlyPolls
	if p := requests[0].peer; p != nil && len(requests) == 1 && requests[0].role != meetingRole {
		likely = p
		if p.batcher == nil {
			polls = cheapPolls
		}
	}
	for quietSince := time.Duration(0); ; {
		crowded := e.spinners > 1 || e.processor.Contended()
		moved := false
		for left := polls; left > 0; left-- {
			var step bool
			e.polls++
			if likely != nil && len(e.busy)+e.reading.len == 0 && e.polls&uint64(polls-1) != 0 && !crowded {
				step = likely.module.Poll()
			} else {
				step = e.progress()
			}
			if e.mayAdvance() {
				step = e.advance() || step
			}
			if w.ready {
				return
			}
			if step { // A poll that moves something is never cheap.
				moved, left = true, left+1-polls/costlyPolls
			} else if crowded {
				break
			} else {
				hw.Pause()
			}
		}
		for _, r := range requests {
			e.checkContext(r)
		}
		// Among several spinners, one that gets nothing for itself soon parks.
		t := idle.Now()
		busy := moved && e.spinners == 1
		if quietSince == 0 || busy {
			quietSince = t
		}
		switch quiet := t - quietSince; {
		case w.ready || quiet >= e.spinTime && !busy:
			return
		case len(e.eagerRTS) > 0 && quiet >= e.processor.PollTime:
			e.absorbEagerRTS(0)
		case quiet >= e.processor.PollTime || e.spinners > 1 && !moved || e.woken:
			e.yield()
		case crowded && !moved:
			e.processor.Yield(&e.mu) // The answer is likely to come from a process that waits for this processor.
		default:
			e.mu.Unlock() // This lets in a goroutine that only wants to send.
			e.mu.Lock()
		}
		if w.ready {
			return
		}
	}
}

// yield lets other goroutines run, and then other processes.
func (e *Engine) yield() {
	e.woken = false
	e.mu.Unlock()
	hw.Gosched()
	e.mu.Lock()
	e.processor.Yield(&e.mu)
}

// park sleeps until w is ready or a request's context ends, leaving the polling
// to others. It returns true if the waiter's timer fired instead.
func (e *Engine) park(w *waiter, requests []*request) (long bool) {
	var ended <-chan struct{}
	for _, r := range requests {
		switch {
		case r.ctx == nil || r.ctx.Done() == nil || r.ctx.Done() == ended:
		case ended == nil:
			ended = r.ctx.Done()
		default:
			defer context.AfterFunc(r.ctx, w.wake)() // This is rare, so it may allocate.
		}
	}
	w.parked = true
	e.parked++
	if e.spinners == 0 {
		e.kickProgress()
	}
	e.mu.Unlock()
	select {
	case <-w.signal:
	case <-ended:
	case <-w.timer.C:
		long = true
	}
	e.mu.Lock()
	if w.parked {
		w.parked = false
		e.parked--
	}
	return long
}

func (w *waiter) wake() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// notify tells a waiter that one of its requests is done.
func (e *Engine) notify(w *waiter) {
	if w.task != nil {
		e.makeRunnable(w.task)
		return
	}
	w.ready = true
	if !w.parked {
		return
	}
	w.parked, e.woken = false, true
	e.parked--
	if e.parked == 0 {
		e.callerPolls++ // The waiter is likely to poll for itself now.
	}
	w.wake()
}
