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
	// The case that latency is measured on, done as arrive and accept would do it.
	if k, _ := split(h); k == kindEager && e.wildcards == 0 {
		v := envelopeOf(h)
		if r := e.posted.first(v); r != nil && r.takes(len(payload)) {
			e.posted.remove(&r.link)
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
	r.status = Status{v.Source, v.Tag, size, 0}
	e.complete(r, nil)
	e.repay(p, size)
}

func (t *traffic) count(size int) {
	t.received++
	t.receivedBytes += uint64(size)
}

// deliver acts on a frame, and reports whether it made sense.
func (e *Engine) deliver(p *peer, h btl.Header, payload []byte) bool {
	switch k, a := split(h); k {
	case kindEager, kindOffer, kindSyncOffer:
		m := arrival{Envelope: envelopeOf(h), from: p, kind: k}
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
		r.err = nil // too late to take it back
		e.complete(r, nil)
	case kindCredit:
		p.credit += int(a)
	case kindWithdraw:
		// If it is not here it was matched, and the sender will hear that instead.
		if m := e.offered(p, envelopeOf(h), h.C); m != nil {
			e.discard(m)
			e.post(p, frame{header: header(kindWithdrawn, 0, h.C, 0)})
		}
	case kindWithdrawn:
		r := e.lookup(h.B, sending, p)
		if r == nil || r.state != recalling {
			return false
		}
		e.complete(r, r.err)
	case kindLabel:
		e.keepLabel(labelKey{envelopeOf(h), h.C}, string(payload))
	case kindWatch:
		p.watching = true
		e.announce(p)
	case kindFinished:
		p.finished = true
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
	r := e.earliest(v)
	if k != kindEager || p == nil || v.wild() || r == nil || !r.takes(size) {
		return nil
	}
	e.unpost(r)
	r.state, r.peer, p.landing = committed, p, r
	return r.buf[:size]
}

func (s *sink) Lost(rank int, err error) {
	if p := s.peers[rank]; p != nil {
		err = fmt.Errorf("btl %s: %w", p.transport, err)
	}
	(*Engine)(s).fail(&PeerError{rank, err})
}
