package p2p

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
)

// A checkpoint needs the engine to keep senders from being stuck, to come
// to rest with every message either received or held here, and to take
// those messages out and put them back.

type quiesceState struct {
	absorbing bool
	filling   int           // It counts the absorbed messages that are still coming in.
	gate      chan struct{} // It exists during a pause, and is closed to go on.
	paused    atomic.Bool   // It says that the gate exists, and is read without the lock.
}

// Absorb makes the engine take in long messages that no receive has asked for,
// so that their senders can go on. Only a synchronous send keeps waiting.
func (e *Engine) Absorb(on bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.absorbing = on
	e.absorbAll()
}

func (e *Engine) absorbAll() {
	if e.absorbing && !e.frozen && e.failure == nil {
		for _, m := range e.unexpected.All() {
			e.absorb(m)
		}
	}
}

// absorb receives the message of an RTS into a buffer of the message's own.
func (e *Engine) absorb(m *message) {
	if m.kind != kindRTS && m.kind != kindEagerRTS {
		return
	}
	rts := m.arrival
	delete(m.from.unmatchedRTS, m.send)
	m.kind, m.data, m.filling = kindAbsorbed, make([]byte, m.size), true
	r := e.newRequest(nil, receiving, m.from, m.Envelope, m.data) //nolint:staticcheck // It is never cancelled.
	r.state, r.absorbs = committed, m
	e.filling++
	e.startRendezvous(r, &rts)
}

// absorbEagerRTS takes in the unexpected messages of that kind that have waited for so many polls,
// since their senders are promised not to wait for a receive. One usually comes first.
func (e *Engine) absorbEagerRTS(polls uint64) {
	e.eagerRTS = slices.DeleteFunc(e.eagerRTS, func(m *message) bool {
		m.listed = m.kind == kindEagerRTS && e.polls-m.arrivedAt < polls
		if !m.listed && m.kind == kindEagerRTS && e.failure == nil {
			e.absorb(m)
		}
		return !m.listed
	})
}

// absorbed ends what absorb began. A receive may have matched the message meanwhile.
func (e *Engine) absorbed(r *request) {
	m := r.absorbs
	r.absorbs, m.filling = nil, false
	e.spare = append(e.spare, r)
	e.filling--
	switch {
	case e.failure != nil:
	case m.matchedBy != nil:
		e.accept(m.matchedBy, &m.arrival)
	case e.closed[m.Context&^1]:
		e.drop(m)
	}
}

// Unwaited reports whether a non-blocking call has not been waited for. It needs no lock.
func (e *Engine) Unwaited() bool { return e.unwaited.Load() != 0 }

var errLocked = errors.New("a window's lock is held at a safe point; Unlock it first")

// CheckUnlocked returns an error if the program holds a window's lock, which no snapshot saves. It needs no lock.
func (e *Engine) CheckUnlocked() error {
	if e.WindowLocks.Load() != 0 {
		return errLocked
	}
	return nil
}

// Pause holds back new calls until Resume, and returns the messages sent so far,
// by peer. It fails if a call is under way.
func (e *Engine) Pause() (map[int]uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Unwaited() || slices.ContainsFunc(e.pending(), func(r *request) bool { return r.absorbs == nil }) {
		return nil, errors.New("another goroutine is communicating at the safe point; stop it in a checkpoint.Hook")
	}
	if err := e.CheckUnlocked(); err != nil {
		return nil, err
	}
	e.closeGate()
	return e.sent(), e.failure
}

func (e *Engine) closeGate() {
	if e.gate == nil {
		e.gate = make(chan struct{})
		e.paused.Store(true)
	}
}

// Resume undoes Pause, if there was one.
func (e *Engine) Resume() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.openGate()
}

func (e *Engine) openGate() {
	if e.gate != nil && !e.frozen {
		e.paused.Store(false)
		close(e.gate)
		e.gate = nil
	}
}

// Paused reports whether new calls are being held back. It needs no lock.
func (e *Engine) Paused() bool { return e.paused.Load() }

// AwaitResume returns when the engine is not paused.
func (e *Engine) AwaitResume() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.passGate()
}

// passGate waits out a pause, and frees the lock meanwhile.
func (e *Engine) passGate() {
	for e.gate != nil {
		gate := e.gate
		e.mu.Unlock()
		<-gate
		e.mu.Lock()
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
	return e.drained(messages), e.failure
}

func (e *Engine) drained(messages uint64) bool {
	e.progressBatch()
	for _, p := range e.peers {
		if p != nil {
			messages -= p.received
		}
	}
	return messages == 0 && e.filling == 0
}

// Balance returns the messages that the program has sent less those that it has taken, and how many
// of its point-to-point messages wait here. Over all ranks, the first adds up to the messages in flight.
func (e *Engine) Balance() (balance, waiting int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	balance = -e.wakeBalance - e.orderBalance
	for _, p := range e.peers {
		if p != nil {
			balance += int(p.sent) - int(p.received)
		}
	}
	for _, m := range e.unexpected.All() {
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
	for _, m := range e.unexpected.All() {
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
		e.addUnexpected(&arrival{Envelope: h.Envelope, from: p, kind: kindAbsorbed, size: len(h.Data)}).data = h.Data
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
		was, orders := *p, oneSidedPeer{issued: p.issued, landed: p.landed, lastRead: p.lastRead, refused: p.refused}
		*p = peer{rank: p.rank, credit: creditWindow, traffic: p.traffic, oneSidedPeer: orders}
		route, routeErr := e.route(p.rank)
		p.route, err = route, cmp.Or(err, routeErr)
		if e.sealing { // No frame was lost, so whatever was under way goes on.
			p.route, p.queue, p.unmatchedRTS = route.sealed(), was.keptFrames(), was.unmatchedRTS
			p.watched, p.watching, p.finished = was.watched, was.watching, was.finished
		}
	}
	e.busy = nil
	for _, m := range e.unexpected.All() {
		m.credited, m.readable = false, false // An RTS told where to read with the old module.
		if !m.isRTS() || !e.sealing {
			m.kind = kindAbsorbed
		}
	}
	return err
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
