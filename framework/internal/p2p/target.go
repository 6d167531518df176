package p2p

import (
	"bytes"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

// A Target carries out the orders of other ranks. It is called with the engine's lock held, from whichever goroutine
// polls, so it must not wait for anything that needs the engine.
type Target interface {
	// Memory returns the place of a write, or nil if there is no such place.
	Memory(offset, size int) []byte
	// Serve carries out an order, and reports whether that made sense. The payload is valid only during the call.
	Serve(from Origin, o Order, payload []byte) bool
	// Recall drops and refuses a question that is still in a queue.
	Recall(from Origin)
}

type exposed struct {
	Target
	mem     []byte
	context uint64
}

// Expose makes the engine give orders to t, and returns the number by which they name it. mem is the memory that t
// needs, and context is the ID of the communicator on which its members meet.
func (e *Engine) Expose(t Target, mem []byte, context uint64) uint32 {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.targets == nil {
		e.targets = map[uint32]exposed{}
	}
	e.lastTarget++
	e.targets[e.lastTarget] = exposed{t, mem, context}
	return e.lastTarget
}

// Withdraw undoes Expose. No order to the Target may be on its way.
func (e *Engine) Withdraw(target uint32) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.targets, target)
}

// Exposes reports whether a Target has memory that wanted picks out.
func (e *Engine) Exposes(wanted func(mem []byte) bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range e.targets {
		if wanted(t.mem) {
			return true
		}
	}
	return false
}

// isWindow reports whether a collective's context ID is that of a Target's members.
func (e *Engine) isWindow(context uint64) bool {
	for _, t := range e.targets {
		if t.context+1 == context {
			return true
		}
	}
	return false
}

func (o Order) header(k kind, id uint64) btl.Header {
	return header(k, uint64(o.Verb)<<48|uint64(o.Code)<<32|uint64(o.Target), uint64(o.Offset), id)
}

func orderOf(h btl.Header) Order {
	return Order{Target: uint32(h.A), Verb: uint8(h.A >> 48), Code: uint16(h.A >> 32), Offset: int(h.B)}
}

// An Origin is the sender of one order. Its methods may be called only from those of a Target.
type Origin struct {
	engine *Engine
	peer   *peer
	id     uint64 // It names the request that awaits the answer.
	asks   bool
}

// These say what follows a frame of an answer.
const (
	answerGoesOn = iota
	answerEnds
	answerRefused
)

// Asks reports whether the order awaits an answer.
func (o Origin) Asks() bool { return o.asks }

// Answer sends a copy of data.
func (o Origin) Answer(data []byte) {
	p := o.peer
	if p.queue.len > 0 || len(data) > p.limits.MaxPiece || !p.module.Send(p.rank, o.header(answerEnds), data) {
		o.AnswerFrom(bytes.Clone(data))
		return
	}
	p.sentBytes += uint64(len(data))
}

// AnswerFrom is Answer for memory that stays valid until the origin has it.
func (o Origin) AnswerFrom(mem []byte) {
	p := o.peer
	p.sentBytes += uint64(len(mem))
	for piece := p.limits.MaxPiece; len(mem) > piece; mem = mem[piece:] {
		o.engine.sendFrame(p, frame{header: o.header(answerGoesOn), payload: mem[:piece]})
	}
	o.engine.sendFrame(p, frame{header: o.header(answerEnds), payload: mem})
}

// Refuse fails the order, or the origin's next flush if the order has no answer.
func (o Origin) Refuse() {
	if o.Asks() {
		o.engine.sendFrame(o.peer, frame{header: o.header(answerRefused)})
	} else {
		o.peer.refused = true
	}
}

func (o Origin) header(outcome uint64) btl.Header { return header(kindAnswer, outcome, o.id, 0) }

func (e *Engine) countReceived(p *peer, size int) {
	p.count(size)
	e.orderBalance--
}

// writeLanding returns the place of a write's payload, or nil.
func (e *Engine) writeLanding(h btl.Header, size int) []byte {
	o := orderOf(h)
	if t, ok := e.targets[o.Target]; ok {
		return t.Memory(o.Offset, size)
	}
	return nil
}

func (e *Engine) onWrite(p *peer, h btl.Header, payload []byte) bool {
	e.countReceived(p, len(payload))
	if place := e.writeLanding(h, len(payload)); place != nil {
		copyUnlessLanded(place, payload)
	} else {
		p.refused = true
	}
	return true
}

func (*Engine) onOrderPart(p *peer, _ btl.Header, part []byte) bool {
	p.parts = append(p.parts, part...)
	return true
}

func (e *Engine) onOrder(p *peer, h btl.Header, payload []byte) bool {
	if len(p.parts) > 0 {
		payload, p.parts = append(p.parts, payload...), p.parts[:0]
	}
	e.countReceived(p, len(payload))
	k, _ := split(h)
	o, from := orderOf(h), Origin{e, p, h.C, k == kindQuestion}
	t, ok := e.targets[o.Target]
	if !ok {
		from.Refuse()
	}
	return !ok || t.Serve(from, o, payload)
}

// onRecall may find no Target, since a recall can cross the answer.
func (e *Engine) onRecall(p *peer, h btl.Header, _ []byte) bool {
	if t, ok := e.targets[orderOf(h).Target]; ok {
		t.Recall(Origin{e, p, h.C, true})
	}
	return true
}

func (e *Engine) onFlush(p *peer, h btl.Header, _ []byte) bool {
	e.countReceived(p, 0)
	hw.Fence() // A write has landed only once the ranks that map the same memory can see it.
	if from := (Origin{e, p, h.C, true}); p.refused {
		p.refused = false
		from.Refuse()
	} else {
		from.Answer(nil)
	}
	return true
}
