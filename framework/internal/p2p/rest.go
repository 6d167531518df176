package p2p

import (
	"errors"
	"fmt"
	"slices"
)

// What a checkpoint needs of the engine: to keep senders from being stuck, to
// come to rest with every message either received or held here, and to take
// those messages out and put them back.

type resting struct {
	absorbing bool
	filling   int           // held messages that are still coming in
	gate      chan struct{} // while paused; closed to go on
}

// Absorb makes the engine take in long messages that no receive has asked for,
// so that their senders can go on. Only a synchronous send keeps waiting.
func (e *Engine) Absorb(on bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.absorbing = on; on && e.failure == nil {
		for _, m := range e.held() {
			e.absorb(m)
		}
	}
}

// held returns the unexpected messages, in order of arrival on each communicator.
func (e *Engine) held() (all []*message) {
	for _, c := range e.unexpected.buckets {
		for l := c.first; l != nil; l = l.next {
			if l == &l.owner.links[shapes-1] {
				all = append(all, l.owner)
			}
		}
	}
	return all
}

// absorb receives an offered message into a buffer of the message's own.
func (e *Engine) absorb(m *message) {
	if m.kind != kindOffer && m.kind != kindPaidOffer {
		return
	}
	offer := m.arrival
	delete(m.from.offers, m.send)
	m.kind, m.data, m.filling = kindKept, make([]byte, m.size), true
	r := e.newRequest(nil, receiving, m.from, m.Envelope, m.data) //nolint:staticcheck // it is never taken back
	r.state, r.absorbs = committed, m
	e.filling++
	e.fetch(r, &offer)
}

// absorbPaid takes in the paid offers that no receive has asked for, since their senders were promised not to wait
// for one. It is put off until the rank has nothing better to do, because a receive usually comes first.
func (e *Engine) absorbPaid() {
	for _, m := range e.paidOffers {
		m.listed = false
		if m.kind == kindPaidOffer && e.failure == nil {
			e.absorb(m)
		}
	}
	e.paidOffers = e.paidOffers[:0]
}

// absorbed ends what absorb began. A receive may have matched the message meanwhile.
func (e *Engine) absorbed(r *request) {
	m := r.absorbs
	r.absorbs, m.filling = nil, false
	e.spare = append(e.spare, r)
	if e.filling--; m.claimant != nil && e.failure == nil {
		e.accept(m.claimant, &m.arrival)
	}
}

// Unwaited reports whether a non-blocking call has not been waited for. It needs no lock.
func (e *Engine) Unwaited() bool { return e.unwaited.Load() != 0 }

// Pause holds back new calls until Resume, and returns the messages sent so far,
// by peer. It fails if a call is under way.
func (e *Engine) Pause() (map[int]uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Unwaited() || slices.ContainsFunc(e.pending(), func(r *request) bool { return r.absorbs == nil }) {
		return nil, errors.New("another goroutine is communicating at the safe point; stop it in a checkpoint.Hook")
	}
	e.gate = make(chan struct{})
	return e.sent(), e.failure
}

// Resume undoes Pause, if there was one.
func (e *Engine) Resume() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.gate != nil {
		close(e.gate)
		e.gate = nil
	}
}

// Sent returns the messages sent so far, by peer.
func (e *Engine) Sent() map[int]uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.sent()
}

func (e *Engine) sent() map[int]uint64 {
	sent := map[int]uint64{}
	for _, p := range e.peers {
		if p != nil && p.sent > 0 {
			sent[p.rank] = p.sent
		}
	}
	return sent
}

// Drained makes some progress, and reports whether the given number of messages have come in whole.
func (e *Engine) Drained(messages uint64) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drain()
	for _, p := range e.peers {
		if p != nil {
			messages -= p.received
		}
	}
	return messages == 0 && e.filling == 0, e.failure
}

// Balance returns the messages that the program has sent less those that it has taken, and how many
// of its point-to-point messages wait here. Over all ranks, the first adds up to the messages in flight.
func (e *Engine) Balance() (balance, waiting int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.peers {
		if p != nil {
			balance += int(p.sent) - int(p.received)
		}
	}
	for _, m := range e.held() {
		balance++
		if m.Context&1 == 0 {
			waiting++
		}
	}
	return balance, waiting
}

// A Held is a message that has arrived and has not been received.
type Held struct {
	Envelope
	Data []byte
}

// Held returns the messages that a paused and drained engine holds, in order.
// Their data is good until Resume.
func (e *Engine) Held() (all []Held) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, m := range e.held() {
		all = append(all, Held{m.Envelope, m.data})
	}
	return all
}

// Inject adds a message from a snapshot, as if it had just arrived from the world rank.
func (e *Engine) Inject(source int, h Held) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peer(source)
	if err == nil {
		e.keep(&arrival{Envelope: h.Envelope, from: p, kind: kindKept, size: len(h.Data)}).data = h.Data
	}
	return err
}

// reroute binds the peers to the modules just attached. Credit starts afresh,
// since some was on its way when the old ones closed.
func (e *Engine) reroute() (err error) {
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		*p = peer{rank: p.rank, credit: creditWindow, traffic: p.traffic}
		if p.route, err = e.route(p.rank); err != nil {
			return err
		}
	}
	for _, m := range e.held() {
		m.kind, m.paid = kindKept, false
	}
	return nil
}

// CheckRoutes reports a rank that no module reaches.
func (e *Engine) CheckRoutes() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for rank := range e.peers {
		if _, err := e.route(rank); err != nil {
			return err
		}
	}
	return nil
}

// A Wait is a call that is blocked until another rank's program acts.
type Wait struct {
	Peer     int    // or Any
	Received uint64 // messages from it so far
	Absorbed bool   // a send that would end if the peer only parked
	What     string
}

// Waits returns what the program is blocked on.
func (e *Engine) Waits() (waits []Wait) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.pending() {
		if r.state != unmatched || r.waiter == nil {
			continue
		}
		w, who, tag := Wait{Peer: Any}, "any rank", fmt.Sprint("with tag ", r.key.Tag)
		if r.peer != nil {
			w.Peer, w.Received, who = r.peer.rank, r.peer.received, fmt.Sprint("rank ", r.peer.rank)
		}
		if r.key.Tag == Any {
			tag = "with any tag"
		}
		switch {
		case r.key.Context&1 != 0:
			w.What = "in a collective for " + who
		case r.role == sending:
			w.What = fmt.Sprintf("to send a message %s to %s", tag, who)
		default:
			w.What = fmt.Sprintf("for a message %s from %s", tag, who)
		}
		w.Absorbed = r.role == sending && !r.synchronous
		waits = append(waits, w)
	}
	return waits
}

// Traffic is a rank's messages so far.
type Traffic struct {
	Messages                 uint64 // sent and received
	BytesSent, BytesReceived uint64
	Transports               []string // that have carried any
}

// Traffic returns the traffic so far.
func (e *Engine) Traffic() (t Traffic) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.peers {
		if p != nil && p.sent+p.received > 0 {
			t = Traffic{t.Messages + p.sent + p.received, t.BytesSent + p.sentBytes, t.BytesReceived + p.receivedBytes, append(t.Transports, p.transport)}
		}
	}
	slices.Sort(t.Transports)
	t.Transports = slices.Compact(t.Transports)
	return t
}
