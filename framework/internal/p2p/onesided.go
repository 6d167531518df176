package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p/idle"
)

// One-sided calls are active messages: an order names a Target in another rank, whose engine carries it out with no
// matching and no call from its program. This file is the origin's side, and target.go the other.
//
// Orders to one rank are carried out in the order sent. So they need no acknowledgement: the answer to a flush says
// that all before it have landed. They count as messages, so that a checkpoint drains them. Answers need not, since
// an engine cannot pause while it waits for one.

// An Order asks something of a Target. Only the Target knows what Verb and Code mean.
type Order struct {
	Target uint32 // It is what Expose returned in that rank.
	Verb   uint8
	Code   uint16
	Offset int
}

// A Question is an Order that has an answer.
type Question struct {
	Order
	// What completes "waiting for rank 3 to ...", for tools.
	What string
	// Queues says that the answer may have to wait for other ranks' programs. The end of its context recalls it.
	Queues bool
}

// ErrRefused is the error of an order that named memory which its Target does not have.
var ErrRefused = errors.New("it refused an access to memory that is not in its window")

type oneSidedState struct {
	targets      map[uint32]exposed
	lastTarget   uint32
	orderBalance int // It counts the orders sent, less those received.

	unflushed []*peer     // These have been sent orders that may not have landed.
	dirty     atomic.Bool // It says that there are some, and is read without the lock.

	// WindowLocks counts the locks that the program holds or waits for. A checkpoint needs it to be zero.
	WindowLocks atomic.Int64
}

// oneSidedPeer is a peer's part of that state.
type oneSidedPeer struct {
	issued, landed uint64 // They count the orders that a flush must wait for, and those known to have landed.
	lastRead       uint64 // It is the number of the latest Iread among them.
	held           bool   // The btl may be holding a batch, and waits for the frame that ends it.
	refused        bool   // An order from the peer was refused, and its next flush is to be told so.
	parts          []byte // This is the beginning of a long payload from the peer.
}

// asked is what a request needs in order to wait for an answer.
type asked struct {
	question Question
	flushes  uint64   // The answer says that so many orders have landed.
	next     *request // It is the next of one Flush.
	words    [24]byte // They are the two operands and the answer of AskWords.
}

// ReserveProcessor lets the progress goroutine run while the program computes on all the processors that it had.
func (e *Engine) ReserveProcessor() { idle.ReserveP() }

// Synchronize orders what the caller does with what the engine does, in a way that the race detector sees.
func (e *Engine) Synchronize() {
	e.mu.Lock()
	defer e.mu.Unlock()
}

// servesBehindProgram reports whether the progress goroutine answers for a program that is computing. It should then
// sleep and not yield: the kernel runs a thread that wakes at once, but one that yields only after the program's turn.
func (e *Engine) servesBehindProgram() bool { return len(e.targets) > 0 && e.parked == 0 }

// Write copies buf to a Target's memory, and returns when buf may be reused. dest is a world rank.
func (e *Engine) Write(ctx context.Context, dest int, target uint32, offset int, buf []byte) error {
	return e.post(ctx, dest, kindWrite, Order{Target: target, Offset: offset}, buf)
}

// Post sends an order that has no answer, and returns when the payload may be reused.
func (e *Engine) Post(ctx context.Context, dest int, o Order, payload []byte) error {
	return e.post(ctx, dest, kindOrder, o, payload)
}

func (e *Engine) post(ctx context.Context, dest int, k kind, o Order, payload []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, dest)
	if err != nil {
		return err
	}
	e.noteUnflushed(p)
	f := e.lastFrame(p, k, o, 0, payload)
	if p.queue.len == 0 {
		// A Flush or another order is likely to follow, and can share the system call.
		if p.batcher != nil && len(f.payload) <= smallMessage && p.batcher.Batch(dest, f.header, f.payload) {
			p.held = true
			e.markBusy(p)
			return nil
		}
		if p.module.Send(dest, f.header, f.payload) {
			return nil
		}
	}
	if e.failure != nil {
		return e.failure
	}
	f.completes = e.newRequest(ctx, ordering, p, Envelope{}, payload)
	f.completes.state, f.completes.asked.question = committed, Question{What: "take a write to its window"}
	e.enqueue(p, f)
	_, err = e.finish(f.completes)
	return err
}

// lastFrame sends all but the last frame of an order, and returns that. id names the request that awaits the answer.
func (e *Engine) lastFrame(p *peer, k kind, o Order, id uint64, payload []byte) frame {
	p.sentBytes += uint64(len(payload))
	for piece := p.limits.MaxPiece; len(payload) > piece; payload = payload[piece:] {
		if k == kindWrite {
			e.countSent(p)
			e.sendFrame(p, frame{header: o.header(k, 0), payload: payload[:piece]})
			o.Offset += piece
		} else {
			e.sendFrame(p, frame{header: header(kindOrderPart, 0, 0, 0), payload: payload[:piece]})
		}
	}
	e.countSent(p)
	return frame{header: o.header(k, id), payload: payload}
}

func (e *Engine) countSent(p *peer) {
	p.sent++
	e.orderBalance++
}

// endBatch queues a frame that means nothing, so that the btl sends those that it holds.
func (p *peer) endBatch() {
	p.held = false
	p.queue.push(frame{header: header(kindCredit, 0, 0, 0)})
}

// Ask sends an order, and returns when its answer has filled answer.
func (e *Engine) Ask(ctx context.Context, dest int, q Question, payload, answer []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, dest)
	if err != nil {
		return err
	}
	r := e.newQuestion(ctx, p, q, answer)
	e.ask(r, kindQuestion, payload)
	_, err = e.finish(r)
	return err
}

// AskWords is Ask with two words for a payload, and at most one for an answer. It needs no buffer on the heap.
func (e *Engine) AskWords(ctx context.Context, dest int, q Question, x, y uint64) (uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, dest)
	if err != nil {
		return 0, err
	}
	r := e.newQuestion(ctx, p, q, nil)
	r.buf = r.asked.words[16:]
	e.ask(r, kindQuestion, r.asked.operands(x, y))
	_, err = e.finish(r)
	return binary.LittleEndian.Uint64(r.asked.words[16:]), err
}

// Read is Ask for an order whose only operand is the size of its answer.
func (e *Engine) Read(ctx context.Context, dest int, q Question, answer []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	r, err := e.startRead(ctx, dest, q, answer)
	if err == nil {
		_, err = e.finish(r)
	}
	return err
}

// Iread starts a Read. A Flush also waits for its answer.
func (e *Engine) Iread(ctx context.Context, dest int, q Question, answer []byte) (Handle, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r, err := e.startRead(ctx, dest, q, answer)
	if err != nil {
		return Handle{}, err
	}
	e.noteUnflushed(r.peer)
	r.peer.lastRead = r.peer.issued
	return e.newHandle(r), nil
}

func (e *Engine) startRead(ctx context.Context, dest int, q Question, answer []byte) (*request, error) {
	p, err := e.peerSlow(ctx, dest)
	if err != nil {
		return nil, err
	}
	r := e.newQuestion(ctx, p, q, answer)
	e.ask(r, kindQuestion, r.asked.operands(uint64(len(answer)), 0))
	return r, nil
}

func (a *asked) operands(x, y uint64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(a.words[:0], x), y)
}

// Operands returns the two words of an order from AskWords or Read, and reports whether it is such an order.
func Operands(payload []byte) (x, y uint64, ok bool) {
	if len(payload) != 16 {
		return 0, 0, false
	}
	return binary.LittleEndian.Uint64(payload), binary.LittleEndian.Uint64(payload[8:]), true
}

func (e *Engine) newQuestion(ctx context.Context, p *peer, q Question, answer []byte) *request {
	r := e.newRequest(ctx, ordering, p, Envelope{}, answer)
	r.state, r.moved, r.asked = committed, 0, asked{question: q}
	return r
}

func (e *Engine) ask(r *request, k kind, payload []byte) {
	if e.failure != nil {
		e.complete(r, e.failure)
		return
	}
	p := r.peer
	p.held = false
	e.sendFrame(p, e.lastFrame(p, k, r.asked.question.Order, r.id, payload))
}

// recall asks for a question that queues to be dropped. Its answer says whether that came in time.
func (e *Engine) recall(r *request, cause error) {
	if r.state == committed && r.asked.question.Queues {
		r.state, r.Err = cancelling, cause
		e.sendFrame(r.peer, frame{header: r.asked.question.header(kindRecall, r.id)})
	}
}

func (e *Engine) noteUnflushed(p *peer) {
	if p.issued == p.landed {
		e.unflushed = append(e.unflushed, p)
		e.dirty.Store(true)
	}
	p.issued++
}

func (e *Engine) noteLanded(p *peer, orders uint64) {
	if orders <= p.landed {
		return
	}
	p.landed = orders
	if p.landed == p.issued {
		e.unflushed = slices.DeleteFunc(e.unflushed, func(other *peer) bool { return other == p })
		e.dirty.Store(len(e.unflushed) > 0)
	}
}

// Flush returns when the orders so far to dest, which may be Any, have been carried out.
func (e *Engine) Flush(ctx context.Context, dest int) error {
	if !e.dirty.Load() {
		return nil
	}
	return e.flushOrders(ctx, dest, Any)
}

// FlushExcept is Flush for a caller whose next order goes to the rank except, and so cannot overtake the others to it.
// It could overtake the answer to an Iread, which is read from memory as it leaves, so those are still waited for.
func (e *Engine) FlushExcept(ctx context.Context, except int) error {
	if !e.dirty.Load() {
		return nil
	}
	return e.flushOrders(ctx, Any, except)
}

func (e *Engine) flushOrders(ctx context.Context, dest, except int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, first := e.peerSlow(ctx, Any)
	var flushes *request
	for _, p := range e.unflushed {
		if first == nil && (dest == Any || dest == p.rank) && (except != p.rank || p.lastRead > p.landed) {
			r := e.newQuestion(ctx, p, Question{What: "answer a Flush"}, nil)
			r.asked.flushes, r.asked.next, flushes = p.issued, flushes, r
			e.ask(r, kindFlush, nil)
		}
	}
	for flushes != nil {
		r := flushes
		flushes = r.asked.next
		if _, err := e.finish(r); first == nil {
			first = err
		}
	}
	return first
}

// answerLanding returns where a question wants the next part of its answer, or nil if it wants no such part.
func (r *request) answerLanding(size int) []byte {
	if r == nil || size > len(r.buf)-r.moved {
		return nil
	}
	return r.buf[r.moved:][:size]
}

// onAnswer puts a part of an answer in place, unless the btl has.
func (e *Engine) onAnswer(p *peer, h btl.Header, part []byte) bool {
	r := e.lookup(h.B, ordering, p)
	if r == nil || len(part) > len(r.buf)-r.moved {
		return false
	}
	copyUnlessLanded(r.answerLanding(len(part)), part)
	r.moved += len(part)
	p.receivedBytes += uint64(len(part))
	_, outcome := split(h)
	switch {
	case outcome == answerGoesOn:
		return true
	case outcome == answerEnds:
		r.Err = nil // Any recall came too late.
	case r.state != cancelling:
		r.Err = &PeerError{p.rank, ErrRefused}
	}
	e.noteLanded(p, r.asked.flushes)
	e.complete(r, nil)
	return true
}

func copyUnlessLanded(place, payload []byte) {
	if len(payload) > 0 && &place[0] != &payload[0] {
		hw.Copy(place, payload)
	}
}

// orderWait describes a request of this file to tools. A question that queues waits for whoever is ahead of it.
// Any other needs only the peer's runtime, which works even while its program is parked.
func (r *request) orderWait() Wait {
	q, p := &r.asked.question, r.peer
	w := Wait{Peer: p.rank, Received: p.received, Absorbed: true, What: fmt.Sprintf("for rank %d to %s", p.rank, q.What)}
	if q.Queues {
		w.Peer, w.Received, w.Absorbed = Any, 0, false
	}
	return w
}
