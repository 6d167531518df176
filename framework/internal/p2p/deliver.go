package p2p

import (
	"errors"
	"fmt"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

// A sink is the Engine as its modules see it. They call it with the lock held.
type sink Engine

// Sink returns what the engine's modules deliver to.
func (e *Engine) Sink() btl.Sink { return (*sink)(e) }

var errMalformed = errors.New("it sent a malformed frame; do all ranks use the same version of mca?")

// A handler acts on a frame from a peer, and reports whether the frame made sense.
type handler func(e *Engine, p *peer, h btl.Header, payload []byte) bool

// handlers has one for each kind of frame.
var handlers = [1 << 8]handler{
	kindEager:      (*Engine).onMessage,
	kindRTS:        (*Engine).onMessage,
	kindEagerRTS:   (*Engine).onMessage,
	kindSyncRTS:    (*Engine).onMessage,
	kindCancel:     (*Engine).onCancel,
	kindCancelled:  (*Engine).onCancelled,
	kindCTS:        (*Engine).onCTS,
	kindFragment:   (*Engine).onFragment,
	kindPutRequest: (*Engine).onPutRequest,
	kindPutDone:    (*Engine).onPutDone,
	kindFin:        (*Engine).onFin,
	kindCredit:     (*Engine).onCredit,
	kindSkipRTS:    (*Engine).onSkipRTS,
	kindLabel:      (*Engine).onLabel,
	kindWake:       (*Engine).onWake,
	kindWatch:      (*Engine).onWatch,
	kindFinished:   (*Engine).onFinished,
	kindWrite:      (*Engine).onWrite,
	kindOrder:      (*Engine).onOrder,
	kindQuestion:   (*Engine).onOrder,
	kindOrderPart:  (*Engine).onOrderPart,
	kindRecall:     (*Engine).onRecall,
	kindFlush:      (*Engine).onFlush,
	kindAnswer:     (*Engine).onAnswer,
	kindSeal:       (*Engine).onSeal,
}

func (s *sink) Deliver(rank int, h btl.Header, payload []byte) {
	e := (*Engine)(s)
	if e.failure != nil {
		return
	}
	p := e.peers[rank]
	if p == nil {
		var err error
		if p, err = e.peer(rank); err != nil {
			e.fail(err)
			return
		}
	}
	if r := p.landing; r != nil {
		p.landing = nil
		e.received(r, p, envelopeOf(h), len(payload))
		return
	}
	// This is the commonest case, done as arrive and accept would do it.
	if k, _ := split(h); k == kindEager {
		v := envelopeOf(h)
		if r := e.posted.Earliest(v); r != nil && r.takes(len(payload)) && !v.Wild() {
			e.posted.Remove(&r.entry)
			if r.peer == nil || v.Tag != r.entry.Tag {
				e.recent, e.recentEnvelope = p, v
			}
			e.received(r, p, v, hw.Copy(r.buf, payload))
			return
		}
	}
	if k, _ := split(h); handlers[k] == nil || !handlers[k](e, p, h, payload) {
		s.Lost(rank, errMalformed)
	}
}

// takes reports whether a message can simply be put in the request's buffer.
func (r *request) takes(size int) bool {
	return size <= len(r.buf) && r.role == receiving && r.grow == nil && r.packing == nil
}

// received ends a receive that has an eager message in its buffer.
func (e *Engine) received(r *request, p *peer, v Envelope, size int) {
	p.count(size)
	r.Status = Status{v.Source, v.Tag, size, 0}
	r.state, r.ctx, r.buf = done, nil, nil // This is all that complete would do.
	if r.waiter != nil {
		e.notify(r.waiter)
	}
	e.returnCredit(p, size)
}

func (s *sink) Landing(rank int, h btl.Header, size int) []byte {
	e := (*Engine)(s)
	k, offset := split(h)
	p, v := e.peers[rank], envelopeOf(h)
	if k == kindFragment {
		return e.lookup(h.B, receiving, p).landing(int(offset), size)
	}
	if k == kindWrite {
		return e.writeLanding(h, size)
	}
	if k == kindAnswer {
		return e.lookup(h.B, ordering, p).answerLanding(size)
	}
	r := e.posted.Earliest(v)
	if k != kindEager || p == nil || v.Wild() || r == nil || !r.takes(size) {
		return nil
	}
	e.posted.Remove(&r.entry)
	r.state, r.peer, p.landing = committed, p, r
	return r.buf[:size]
}

func (s *sink) Lost(rank int, err error) {
	if p := s.peers[rank]; p != nil {
		err = fmt.Errorf("btl %s: %w", p.transport, err)
	}
	(*Engine)(s).fail(&PeerError{rank, err})
}
