package p2p

import (
	"slices"

	"github.com/mca/mca/framework/btl"
)

// A frozen engine can lose its btls in the middle of any calls. All ranks take each of these steps before any takes
// the next:
//
//	Freeze   New calls wait, and so do the next rounds of schedules. So no more messages are sent.
//	Settled  All messages have come, and those that were matched have moved. An unmatched RTS stays as it is.
//	Seal     A last frame goes to each peer. Any later one, such as a cancel, waits in the peer's queue.
//	Sealed   Those have left. Once the engine is also Drained, no btl holds a frame.
//
// Thaw may follow any step. A seal counts as a message, so that one from an attempt that was given up does no harm.

type freezeState struct {
	frozen   bool
	sealing  bool
	deferred []*task // These have a round that starts at Thaw.
}

// A sealedModule stands in for the btl of a peer that has been sent its seal.
type sealedModule struct{ btl.Module }

func (sealedModule) Send(int, btl.Header, []byte) bool { return false }
func (sealedModule) Poll() bool                        { return false }

func (r route) sealed() route {
	return route{transport: r.transport, module: sealedModule{}, limits: r.limits, longestFrame: r.longestFrame}
}

// Freeze returns the messages sent so far, by peer.
func (e *Engine) Freeze() (map[int]uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil {
		e.frozen = true
		e.closeGate()
	}
	return e.sent(), e.failure
}

// Settled is Drained for a frozen engine, which must also have finished the transfers that were matched.
func (e *Engine) Settled(messages uint64) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	drained := e.drained(messages)
	e.absorbEagerRTS(0)
	moving := func(r *request) bool {
		return r.state == committed && r.role != composite && (r.role != ordering || !r.asked.question.Queues)
	}
	return drained && !slices.ContainsFunc(e.pending(), moving), e.failure
}

// Seal returns the messages sent so far, which now include the seals.
func (e *Engine) Seal() (map[int]uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sealing = e.frozen
	for _, p := range e.peers {
		if p != nil && e.sealing {
			p.sent++
			e.wakeBalance++
			e.enqueue(p, frame{header: header(kindSeal, 0, 0, 0)})
		}
	}
	e.progressBatch()
	return e.sent(), e.failure
}

func (e *Engine) onSeal(p *peer, _ btl.Header, _ []byte) bool {
	p.count(0)
	e.wakeBalance--
	return true
}

// Sealed reports whether the btls have taken all the seals.
func (e *Engine) Sealed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !slices.ContainsFunc(e.peers, func(p *peer) bool { return p != nil && p.module != btl.Module(sealedModule{}) })
}

// Thaw undoes Freeze, if there was one.
func (e *Engine) Thaw() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.frozen {
		return
	}
	sealed := e.sealing
	e.sealing = false
	for _, p := range e.peers {
		if p == nil || !sealed {
			continue
		}
		route, err := e.route(p.rank)
		if err != nil {
			e.fail(err)
			return
		}
		p.route = route
		if p.queue.len > 0 {
			e.markBusy(p)
		}
	}
	e.thaw()
	e.absorbAll()
	e.kickProgress()
}

// thaw lets the calls and the schedules go on.
func (e *Engine) thaw() {
	deferred := e.deferred
	e.frozen, e.deferred = false, nil
	e.openGate()
	for _, t := range deferred {
		t.deferred = false
		e.startRound(t)
		e.makeRunnable(t)
	}
}

// keptFrames returns the frames that were queued behind a seal, but for those that new modules make untrue.
func (p *peer) keptFrames() (kept fifo[frame]) {
	for p.queue.len > 0 {
		f := p.queue.pop()
		if k, _ := split(f.header); k != kindCredit && k != kindSkipRTS {
			kept.push(f)
		}
	}
	return kept
}
