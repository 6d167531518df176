package p2p

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

const (
	// A waiter polls the btl that it expects an answer from, and after every
	// stride of polls looks at the others, the clock and its context.
	stride = 64
	// A btl with no system call to batch polls in nanoseconds, less than that look takes.
	cheapStride = 256
)

type waiting struct {
	spinTime       time.Duration
	polls          uint64        // a count that rises with each
	sweeps         atomic.Uint64 // It rises with each poll of all btls, and is read without the lock.
	recent         *peer         // It sent the last message that a wildcard took.
	recentEnvelope Envelope

	spinners int    // callers that are polling
	parked   int    // callers that are asleep
	visits   uint64 // rises whenever a caller polls
	woken    bool   // a parked caller is waiting for its turn to run
	summoned bool   // the attendant must take over now

	attendant    sync.WaitGroup
	spareWaiters []*waiter
}

// A waiter is a goroutine that waits for one of some requests.
type waiter struct {
	ready, parked bool
	signal        chan struct{}
	timer         *time.Timer
}

var origin = time.Now()

func now() time.Duration { return time.Since(origin) }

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
	if len(e.meetings) > 0 && e.endMeetings() {
		return true
	}
	hw.Publish(&e.sweeps, e.polls)
	for _, m := range e.modules {
		moved = m.Module.Poll() || moved
	}
	return moved
}

// drain makes a bounded amount of progress.
func (e *Engine) drain() (moved bool) {
	e.polls++
	e.absorbPaid()
	for i := 0; i < stride && e.progress(); i++ {
		moved = true
	}
	return moved
}

// glance is the progress that a call makes which must not wait. The caller may
// be in a loop of its own, so when nothing moves it gives way as a waiter would.
func (e *Engine) glance() {
	e.visit()
	if !e.drain() {
		e.yield()
	}
}

// visit tells the attendant to stay out of the way.
func (e *Engine) visit() {
	e.visits++
	e.Wake()
}

// mayExpect reports whether a waiter may poll just one btl, and keep the lock
// meanwhile. Once in a while it may not, so that the other btls are never starved.
func (e *Engine) mayExpect() bool {
	return (e.polls+1)%cheapStride != 0 && len(e.busy)+e.reading.len+e.spinners == 0 && e.failure == nil
}

// mayHover reports whether it may also do so again and again.
func (e *Engine) mayHover() bool { return e.mayExpect() && !e.contended() }

// tightPolls is how often it may look before it does anything else.
func (e *Engine) tightPolls() int {
	if e.contended() {
		return 0
	}
	return cheapStride
}

// hover is the start of a wait, which nobody else need know of. It reports whether r is done.
func (e *Engine) hover(r *request) bool {
	p := cmp.Or(r.peer, e.recent)
	if p == nil || p.expecter == nil || !e.mayExpect() {
		return false
	}
	e.visit()
	if r.role == receiving {
		e.polls++
		e.expectPosted(r)
	}
	for r.state != done && e.mayHover() {
		if e.polls++; !p.module.Poll() {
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
		w = &waiter{signal: make(chan struct{}, 1), timer: time.NewTimer(patience)}
	}
	w.ready = false
	for _, r := range requests {
		r.waiter = w
	}
	e.visit()
	e.spinners++
	e.spin(w, requests)
	e.spinners--
	if !w.ready && len(e.meetings) > 0 {
		e.announceSleep()
	}
	if !w.ready {
		w.timer.Reset(patience)
		defer w.timer.Stop()
	}
	for !w.ready {
		if e.park(w, requests) {
			e.review(requests)
		}
		for _, r := range requests {
			e.heed(r)
		}
	}
	for _, r := range requests {
		r.waiter = nil
	}
	e.spareWaiters = append(e.spareWaiters, w)
}

// spin polls until w is ready, or nothing has moved for spinTime.
func (e *Engine) spin(w *waiter, requests []*request) {
	var likely btl.Module
	polls := stride
	if p := requests[0].peer; p != nil && len(requests) == 1 && requests[0].role != meetingRole {
		if likely = p.module; p.batcher == nil {
			polls = cheapStride
		}
	}
	for quietSince := time.Duration(0); ; {
		crowded := e.spinners > 1 || e.contended()
		moved := false
		for left := polls; left > 0; left-- {
			var step bool
			if e.polls++; likely != nil && len(e.busy)+e.reading.len == 0 && e.polls&uint64(polls-1) != 0 && !crowded {
				step = likely.Poll()
			} else {
				step = e.progress()
			}
			if w.ready {
				return
			}
			if step { // which is never cheap
				moved, left = true, left+1-polls/stride
			} else if crowded {
				break
			} else {
				hw.Pause()
			}
		}
		for _, r := range requests {
			e.heed(r)
		}
		// Among several spinners, one that gets nothing for itself soon parks.
		t := now()
		busy := moved && e.spinners == 1
		if quietSince == 0 || busy {
			quietSince = t
		}
		switch quiet := t - quietSince; {
		case w.ready || quiet >= e.spinTime && !busy:
			return
		case len(e.paidOffers) > 0 && quiet >= e.pollTime:
			e.absorbPaid()
		case quiet >= e.pollTime || crowded && !moved || e.woken:
			e.yield()
		default:
			e.mu.Unlock() // for a goroutine that only wants to send
			e.mu.Lock()
		}
		if w.ready {
			return
		}
	}
}

// park sleeps until w is ready or a request's context ends, leaving the polling
// to others. It returns true if it ran out of patience instead.
func (e *Engine) park(w *waiter, requests []*request) (long bool) {
	var ended <-chan struct{}
	for _, r := range requests {
		switch {
		case r.ctx == nil || r.ctx.Done() == nil || r.ctx.Done() == ended:
		case ended == nil:
			ended = r.ctx.Done()
		default:
			defer context.AfterFunc(r.ctx, w.wake)() // rare, so it may allocate
		}
	}
	w.parked = true
	if e.parked++; e.spinners == 0 {
		e.summon()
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
	if w.ready = true; !w.parked {
		return
	}
	w.parked, e.woken = false, true
	if e.parked--; e.parked == 0 {
		e.visits++ // it is likely to poll for itself now
	}
	w.wake()
}
