package p2p

import (
	"errors"
	"fmt"

	"github.com/mca/mca/framework/btl"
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
	p, err := e.peer(rank)
	if err != nil {
		e.fail(err)
	} else if !e.deliver(p, h, payload) {
		s.Lost(rank, errMalformed)
	}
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
		e.arrive(&m)
	case kindAccept, kindMayRead:
		return e.stream(e.lookup(h.B, sending, p), int(a), h.C, k == kindMayRead)
	case kindPiece:
		return e.land(e.lookup(h.B, receiving, p), int(a), payload)
	case kindFin:
		return e.fetched(e.lookup(h.B, sending, p))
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
	if k != kindPiece {
		return nil
	}
	// A receive that may read for itself can finish at any moment, so it lends out nothing.
	r := e.lookup(h.B, receiving, e.peers[rank])
	if r == nil || r.state != committed || r.mayRead || int(offset)+size > len(r.buf) {
		return nil
	}
	return r.buf[offset:][:size]
}

func (s *sink) Lost(rank int, err error) {
	if p := s.peers[rank]; p != nil {
		err = fmt.Errorf("btl %s: %w", p.transport, err)
	}
	(*Engine)(s).fail(&PeerError{rank, err})
}
