package p2p

import (
	"fmt"
	"math/bits"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

// A message can meet a receive of four shapes: exact, any source, any tag, or
// both. A receive is filed under its own shape, and an unexpected message under
// all four, so that either finds the other's earliest match without a search.
const shapes = 4

func (v Envelope) shaped(shape int) Envelope {
	if shape&1 != 0 {
		v.Source = Any
	}
	if shape&2 != 0 {
		v.Tag = Any
	}
	return v
}

func (v Envelope) wild() bool { return v.Source == Any || v.Tag == Any }

func (v Envelope) matches(sent Envelope) bool {
	return v.Context == sent.Context && (v.Source == Any || v.Source == sent.Source) && (v.Tag == Any || v.Tag == sent.Tag)
}

type matcher struct {
	posted     posted
	unexpected table[message]

	spares     [bits.UintSize][]*message // by the power of two that their data can hold
	spareBytes int

	paidOffers  []*message      // These may be paid offers that are still unexpected.
	closed      map[uint64]bool // It holds the contexts of closedOrder.
	closedOrder fifo[uint64]
}

// An arrival is a message as it comes in: whole, or as an offer.
type arrival struct {
	Envelope
	from *peer
	kind kind
	size int
	paid bool   // Its sender is owed credit for it.
	data []byte // if eager

	send     uint64 // the id of an offer's request
	readable bool
	remote   btl.Remote
}

func (a *arrival) status() Status { return Status{a.Source, a.Tag, a.size, 0} }

func (a *arrival) offered() bool { return a.kind != kindEager && a.kind != kindKept }

// A message is an arrival that no receive has asked for yet.
type message struct {
	arrival
	links    [shapes]link[message]
	listed   bool     // It is in matcher.paidOffers.
	filling  bool     // it is being absorbed
	claimant *request // the receive that matched it meanwhile
}

// seek gives a new receive or probe its message, or posts it to wait for one.
func (e *Engine) seek(r *request) {
	m := e.unexpected.first(r.key)
	switch {
	case e.failure != nil:
		e.complete(r, e.failure)
	case m == nil:
		e.posted.add(r)
	case r.role == probing:
		r.Status = m.status()
		e.complete(r, nil)
	case m.filling:
		r.state, m.claimant = committed, r
		e.discard(m)
	default:
		e.accept(r, &m.arrival)
		e.discard(m)
	}
}

// arrive gives a message to the receive that waits for it, or keeps it.
func (e *Engine) arrive(a *arrival) {
	for r := e.posted.earliest(a.Envelope); r != nil; r = e.posted.earliest(a.Envelope) {
		e.posted.remove(r)
		if r.role == receiving {
			e.accept(r, a)
			return
		}
		r.Status = a.status()
		e.complete(r, nil)
	}
	if a.kind == kindEager && e.closed[a.Context&^1] {
		e.repay(a.from, a.size)
		return
	}
	switch m := e.keep(a); {
	case e.absorbing:
		e.absorb(m)
	case m.kind == kindPaidOffer && !m.listed:
		m.listed, e.paidOffers = true, append(e.paidOffers, m)
	}
}

// accept is the point of no return for a receive and its message.
func (e *Engine) accept(r *request, a *arrival) {
	r.state, r.peer, r.Status = committed, a.from, a.status()
	if r.grow != nil {
		r.buf = r.grow(a.size)
	}
	if a.size > len(r.buf) {
		r.Status.Lost = a.size - len(r.buf)
		r.Err = fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d", ErrTruncated, a.Source, a.size, a.Tag, len(r.buf))
	} else {
		r.buf = r.buf[:a.size]
	}
	if a.offered() {
		e.fetch(r, a)
	} else {
		hw.Copy(r.buf, a.data)
		e.complete(r, nil)
	}
	if a.paid {
		e.repay(a.from, a.size)
	}
}

func sizeClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

func (e *Engine) keep(a *arrival) *message {
	var m *message
	class := sizeClass(len(a.data))
	if spares := e.spares[class]; len(spares) > 0 {
		m, e.spares[class] = spares[len(spares)-1], spares[:len(spares)-1]
		e.spareBytes -= cap(m.data) + overhead
	} else {
		m = &message{arrival: arrival{data: make([]byte, 0, 1<<class)}}
	}
	m.Envelope, m.from, m.kind, m.size, m.paid = a.Envelope, a.from, a.kind, a.size, a.paid
	m.send, m.readable, m.remote = a.send, a.readable, a.remote
	m.data = m.data[:len(a.data)]
	hw.Copy(m.data, a.data)
	for shape := range m.links {
		m.links[shape] = link[message]{key: a.shaped(shape), owner: m}
		e.unexpected.add(&m.links[shape])
	}
	if m.offered() {
		if m.from.offers == nil {
			m.from.offers = map[uint64]*message{}
		}
		m.from.offers[m.send] = m
	}
	return m
}

func (e *Engine) discard(m *message) {
	for shape := range m.links {
		e.unexpected.remove(&m.links[shape])
	}
	if m.offered() {
		delete(m.from.offers, m.send)
		m.kind = kindEager
	}
	if cost := cap(m.data) + overhead; m.kind != kindKept && e.spareBytes+cost <= 2*creditWindow {
		class := sizeClass(cap(m.data))
		e.spares[class] = append(e.spares[class], m)
		e.spareBytes += cost
	}
}

// drop discards a message that will never be received.
func (e *Engine) drop(m *message) {
	e.discard(m)
	if m.paid {
		e.repay(m.from, m.size)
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
	for _, key := range []Envelope{{context, Any, Any}, {context + 1, Any, Any}} {
		for _, m := range e.unexpected.all(key) {
			if !m.offered() && !m.filling && e.failure == nil {
				e.drop(m)
			}
		}
	}
}
