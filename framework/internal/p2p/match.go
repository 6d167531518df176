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

type matcher struct {
	posted     table[request]
	wildcards  int    // how many of posted have one
	order      uint64 // of the latest posting or arrival
	unexpected table[message]

	spares     [bits.UintSize][]*message // by the power of two that their data can hold
	spareBytes int
}

// An arrival is a message as it comes in: whole, or as an offer.
type arrival struct {
	Envelope
	from *peer
	kind kind
	size int
	data []byte // if eager

	send     uint64 // the id of an offer's request
	readable bool
	remote   btl.Remote
}

func (a *arrival) status() Status { return Status{a.Source, a.Tag, a.size, 0} }

func (a *arrival) offered() bool { return a.kind == kindOffer || a.kind == kindSyncOffer }

// A message is an arrival that no receive has asked for yet.
type message struct {
	arrival
	links    [shapes]link[message]
	filling  bool     // it is being absorbed
	claimant *request // the receive that matched it meanwhile
}

// seek gives a new receive or probe its message, or posts it to wait for one.
func (e *Engine) seek(r *request) {
	m := e.unexpected.first(r.link.key)
	switch {
	case e.failure != nil:
		e.complete(r, e.failure)
	case m == nil:
		e.order++
		r.order = e.order
		e.posted.add(&r.link)
		if r.link.key.wild() {
			e.wildcards++
		}
	case r.role == probing:
		r.status = m.status()
		e.complete(r, nil)
	case m.filling:
		r.state, m.claimant = committed, r
		e.discard(m)
	default:
		e.accept(r, &m.arrival)
		e.discard(m)
	}
}

func (e *Engine) unpost(r *request) {
	e.posted.remove(&r.link)
	if r.link.key.wild() {
		e.wildcards--
	}
}

// earliest returns the first posted request that matches v, or nil.
func (e *Engine) earliest(v Envelope) *request {
	best := e.posted.first(v)
	for shape := 1; shape < shapes && e.wildcards > 0; shape++ {
		if r := e.posted.first(v.shaped(shape)); r != nil && (best == nil || r.order < best.order) {
			best = r
		}
	}
	return best
}

// arrive gives a message to the receive that waits for it, or keeps it.
func (e *Engine) arrive(a *arrival) {
	for r := e.earliest(a.Envelope); r != nil; r = e.earliest(a.Envelope) {
		e.unpost(r)
		if r.role == receiving {
			e.accept(r, a)
			return
		}
		r.status = a.status()
		e.complete(r, nil)
	}
	if m := e.keep(a); e.absorbing {
		e.absorb(m)
	}
}

// accept is the point of no return for a receive and its message.
func (e *Engine) accept(r *request, a *arrival) {
	r.state, r.peer, r.status = committed, a.from, a.status()
	if r.grow != nil {
		r.buf = r.grow(a.size)
	}
	if a.size > len(r.buf) {
		r.status.Lost = a.size - len(r.buf)
		r.err = fmt.Errorf("%w: rank %d sent %d bytes with tag %d, and the buffer holds %d", ErrTruncated, a.Source, a.size, a.Tag, len(r.buf))
	} else {
		r.buf = r.buf[:a.size]
	}
	if a.offered() {
		e.fetch(r, a)
		return
	}
	hw.Copy(r.buf, a.data)
	e.complete(r, nil)
	if a.kind == kindEager {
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
	m.Envelope, m.from, m.kind, m.size = a.Envelope, a.from, a.kind, a.size
	m.send, m.readable, m.remote = a.send, a.readable, a.remote
	m.data = m.data[:len(a.data)]
	hw.Copy(m.data, a.data)
	for shape := range m.links {
		m.links[shape] = link[message]{key: a.shaped(shape), owner: m}
		e.unexpected.add(&m.links[shape])
	}
	return m
}

func (e *Engine) discard(m *message) {
	for shape := range m.links {
		e.unexpected.remove(&m.links[shape])
	}
	if cost := cap(m.data) + overhead; m.kind != kindKept && e.spareBytes+cost <= 2*creditWindow {
		class := sizeClass(cap(m.data))
		e.spares[class] = append(e.spares[class], m)
		e.spareBytes += cost
	}
}

// offered returns the unexpected offer of the given send, or nil.
func (e *Engine) offered(from *peer, v Envelope, send uint64) *message {
	m := e.unexpected.first(v)
	if m == nil {
		return nil
	}
	for l := &m.links[0]; l != nil; l = l.next {
		if m := l.owner; m.from == from && m.offered() && m.send == send {
			return m
		}
	}
	return nil
}
