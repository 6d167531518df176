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
		if r := e.posted.earliest(v); r != nil && r.takes(len(payload)) && !v.wild() {
			e.posted.remove(r)
			if r.peer == nil || v.Tag != r.key.Tag {
				e.recent, e.recentEnvelope = p, v
			}
			e.received(r, p, v, hw.Copy(r.buf, payload))
			return
		}
	}
	if !e.deliver(p, h, payload) {
		s.Lost(rank, errMalformed)
	}
}

// takes reports whether a message can simply be put in the request's buffer.
func (r *request) takes(size int) bool {
	return size <= len(r.buf) && r.role == receiving && r.grow == nil
}

// received ends a receive that has an eager message in its buffer.
func (e *Engine) received(r *request, p *peer, v Envelope, size int) {
	p.count(size)
	r.Status = Status{v.Source, v.Tag, size, 0}
	r.state, r.ctx, r.buf = done, nil, nil // This is all that complete would do.
	if r.waiter != nil {
		e.notify(r.waiter)
	}
	e.repay(p, size)
}

func (t *traffic) count(size int) {
	t.received++
	t.receivedBytes += uint64(size)
}

// deliver acts on a frame, and reports whether it made sense.
func (e *Engine) deliver(p *peer, h btl.Header, payload []byte) bool {
	switch k, a := split(h); k {
	case kindEager, kindPaidOffer, kindOffer, kindSyncOffer:
		m := arrival{Envelope: envelopeOf(h), from: p, kind: k, paid: k == kindEager || k == kindPaidOffer}
		if k == kindEager {
			m.size, m.data = len(payload), payload
		} else if m.send = h.C; !m.parseOffer(payload) {
			return false
		}
		if m.wild() {
			return false
		}
		p.count(m.size)
		e.arrive(&m)
	case kindAccept:
		return e.stream(e.lookup(h.B, sending, p), int(a), h.C)
	case kindPiece:
		return e.land(e.lookup(h.B, receiving, p), int(a), payload)
	case kindHelp:
		return e.help(e.lookup(h.B, sending, p), int(a), h.C, payload)
	case kindWrote:
		return e.wrote(e.lookup(h.B, receiving, p), a != 0)
	case kindFin:
		r := e.lookup(h.B, sending, p)
		if r == nil || r.state == committed {
			return false
		}
		r.Err = nil // too late to take it back
		e.complete(r, nil)
	case kindCredit:
		p.credit += int(a)
	case kindWithdraw:
		// If it is not here it was matched, and the sender will hear that instead.
		if m := p.offers[h.C]; m != nil {
			e.drop(m)
			e.post(p, frame{header: header(kindWithdrawn, 0, h.C, 0)})
		}
	case kindWithdrawn:
		r := e.lookup(h.B, sending, p)
		if r == nil || r.state != recalling {
			return false
		}
		e.complete(r, r.Err)
	case kindLabel:
		e.keepLabel(labelKey{envelopeOf(h), h.C}, string(payload))
	case kindSkipOffers:
		p.skipOffers = int(a)
	case kindWake:
		e.endMeetings()
	case kindWatch:
		p.watching = true
		e.announce(p)
	case kindFinished:
		p.finished = true
		e.review(e.pending())
	default:
		return false
	}
	return true
}

func (s *sink) Landing(rank int, h btl.Header, size int) []byte {
	e := (*Engine)(s)
	k, offset := split(h)
	p, v := e.peers[rank], envelopeOf(h)
	if k == kindPiece {
		return e.lookup(h.B, receiving, p).landing(int(offset), size)
	}
	r := e.posted.earliest(v)
	if k != kindEager || p == nil || v.wild() || r == nil || !r.takes(size) {
		return nil
	}
	e.posted.remove(r)
	r.state, r.peer, p.landing = committed, p, r
	return r.buf[:size]
}

func (s *sink) Lost(rank int, err error) {
	if p := s.peers[rank]; p != nil {
		err = fmt.Errorf("btl %s: %w", p.transport, err)
	}
	(*Engine)(s).fail(&PeerError{rank, err})
}
