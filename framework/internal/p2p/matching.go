package p2p

import (
	"fmt"
	"math/bits"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p/match"
)

type matchState struct {
	posted     match.Posted[request]
	unexpected match.Unexpected[message]

	recent         *peer // It sent the last message that a wildcard took, with this envelope.
	recentEnvelope Envelope

	spares     [bits.UintSize][]*message // They are by the power of two that their data can hold.
	spareBytes int

	eagerRTS    []*message      // These include all unexpected messages of that kind.
	closed      map[uint64]bool // It holds the contexts that are in closedOrder.
	closedOrder fifo[uint64]
	claims      uint64 // It counts the messages that Claim has set aside.
}

// An arrival is a message as it comes in: whole, or as an RTS.
type arrival struct {
	Envelope
	from     *peer
	kind     kind
	size     int
	credited bool   // Its sender spent credit on it.
	data     []byte // It is the message, if that is eager.

	send     uint64 // It is the id of the request that sent an RTS.
	readable bool   // The RTS has said where the message can be read.
	remote   btl.Remote
}

func (a *arrival) status() Status { return Status{a.Source, a.Tag, a.size, 0} }

func (a *arrival) isRTS() bool { return a.kind != kindEager && a.kind != kindAbsorbed }

// A message is an arrival that no receive has asked for yet.
type message struct {
	arrival
	entry     match.Message[message]
	listed    bool     // It is in matchState.eagerRTS.
	arrivedAt uint64   // This was waitState.polls then.
	filling   bool     // It is being absorbed.
	matchedBy *request // This receive matched it meanwhile.
}

// postRecv gives a new receive or probe its message, or posts it to wait for one.
func (e *Engine) postRecv(r *request) {
	m := e.unexpected.Earliest(r.entry.Envelope)
	switch {
	case e.failure != nil:
		e.complete(r, e.failure)
	case m == nil:
		e.posted.Add(&r.entry)
	case r.role == probing:
		r.Status = m.status()
		e.complete(r, nil)
	case m.filling:
		r.state, m.matchedBy = committed, r
		e.removeUnexpected(m)
	default:
		e.accept(r, &m.arrival)
		e.removeUnexpected(m)
	}
}

// onMessage takes an eager message or an RTS.
func (e *Engine) onMessage(p *peer, h btl.Header, payload []byte) bool {
	k, _ := split(h)
	a := arrival{Envelope: envelopeOf(h), from: p, kind: k, send: h.C, credited: k == kindEager || k == kindEagerRTS}
	if k == kindEager {
		a.size, a.data = len(payload), payload
	}
	if a.Wild() || k != kindEager && !a.parseRTS(payload) {
		return false
	}
	p.count(a.size)
	e.arrive(&a)
	return true
}

// arrive gives a message to the receive that waits for it, or keeps it.
func (e *Engine) arrive(a *arrival) {
	for r := e.posted.Earliest(a.Envelope); r != nil; r = e.posted.Earliest(a.Envelope) {
		e.posted.Remove(&r.entry)
		if r.role == receiving {
			e.accept(r, a)
			return
		}
		r.Status = a.status()
		e.complete(r, nil)
	}
	if a.kind == kindEager && e.closed[a.Context&^1] {
		e.returnCredit(a.from, a.size)
		return
	}
	switch m := e.addUnexpected(a); {
	case e.absorbing:
		e.absorb(m)
	case m.kind == kindEagerRTS && !m.listed:
		m.listed, e.eagerRTS = true, append(e.eagerRTS, m)
	}
}

// accept starts to move a message into the receive that matched it. Neither can be cancelled any more.
func (e *Engine) accept(r *request, a *arrival) {
	r.state, r.peer, r.Status = committed, a.from, a.status()
	if r.grow != nil {
		r.buf = r.grow(a.size)
	}
	if room := r.size(); a.size > room {
		r.Status.Lost = a.size - room
		r.Err = fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d",
			ErrTruncated, a.Source, a.size, a.Tag, room)
	} else {
		r.limit(a.size)
	}
	switch {
	case a.isRTS():
		e.startRendezvous(r, a)
	case r.scattered():
		r.packing.data.Unpack(a.data[:r.size()], 0)
		e.complete(r, nil)
	default:
		hw.Copy(r.buf, a.data)
		e.complete(r, nil)
	}
	if a.credited {
		e.returnCredit(a.from, a.size)
	}
}

// sizeClass returns the least power of two that holds size bytes, as its exponent.
func sizeClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

// addUnexpected keeps an arrival until a receive asks for it.
func (e *Engine) addUnexpected(a *arrival) *message {
	var m *message
	class := sizeClass(len(a.data))
	if spares := e.spares[class]; len(spares) > 0 {
		m, e.spares[class] = spares[len(spares)-1], spares[:len(spares)-1]
		e.spareBytes -= cap(m.data) + overhead
	} else {
		m = &message{arrival: arrival{data: make([]byte, 0, 1<<class)}}
	}
	m.Envelope, m.from, m.kind, m.size, m.credited = a.Envelope, a.from, a.kind, a.size, a.credited
	m.send, m.readable, m.remote, m.arrivedAt = a.send, a.readable, a.remote, e.polls
	m.data = m.data[:len(a.data)]
	hw.Copy(m.data, a.data)
	e.unexpected.Add(&m.entry, m.Envelope, m)
	if m.isRTS() {
		if m.from.unmatchedRTS == nil {
			m.from.unmatchedRTS = map[uint64]*message{}
		}
		m.from.unmatchedRTS[m.send] = m
	}
	return m
}

// removeUnexpected takes a message out of the queue, and keeps its memory for another if there is room.
func (e *Engine) removeUnexpected(m *message) {
	e.unexpected.Remove(&m.entry)
	if m.isRTS() {
		delete(m.from.unmatchedRTS, m.send)
		m.kind = kindEager
	}
	if cost := cap(m.data) + overhead; m.kind != kindAbsorbed && e.spareBytes+cost <= 2*creditWindow {
		class := sizeClass(cap(m.data))
		e.spares[class] = append(e.spares[class], m)
		e.spareBytes += cost
	}
}

// drop discards a message that will never be received.
func (e *Engine) drop(m *message) {
	e.removeUnexpected(m)
	if m.credited {
		e.returnCredit(m.from, m.size)
	}
}

// closedLimit is how many closed communicators are remembered, for the sake of messages that were on their way.
const closedLimit = 4096

// CloseContext drops the whole messages of a communicator that can no longer receive
// them, now and as they arrive. Otherwise they would use up their senders' credit.
func (e *Engine) CloseContext(context uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed == nil {
		e.closed = map[uint64]bool{}
	}
	if e.closedOrder.len == closedLimit {
		delete(e.closed, e.closedOrder.pop())
	}
	e.closed[context] = true
	e.closedOrder.push(context)
	for _, m := range append(e.unexpected.InContext(context), e.unexpected.InContext(context+1)...) {
		if !m.isRTS() && !m.filling && e.failure == nil {
			e.drop(m)
		}
	}
}
