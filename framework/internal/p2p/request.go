package p2p

import (
	"context"
	"errors"
	"runtime"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

type role uint8

const (
	sending role = iota
	receiving
	probing
)

type state uint8

const (
	done      state = iota // or not in use
	unmatched              // can still be taken back
	recalling              // a send whose receiver has been asked to give it back
	committed              // will finish or fail, whatever its context says
)

// A request is one send, receive or probe. Requests are reused.
type request struct {
	engine  *Engine
	id      uint64 // index in pool.requests, then how often it has been used
	role    role
	state   state
	direct  bool // a receive that copies from the sender's memory
	pinned  bool
	ctx     context.Context // nil once its end has been acted on
	peer    *peer           // nil while a receive's source is open
	buf     []byte
	grow    func(size int) []byte // supplies buf when the size is known
	link    link[request]         // its key is the envelope
	order   uint64                // of posting
	waiter  *waiter
	absorbs *message // that this receive fills, for no caller

	status Status
	err    error

	claimed bool   // a Handle is out, and has not been waited for
	retired uint64 // pool.started when it was

	// The rest serves a long message.
	moved       int    // bytes of buf sent or received
	partner     uint64 // id of the request at the other end
	synchronous bool
	holds       int // what that still waits for: its own reading, and the sender's writing
	remote      btl.Remote
	offer       [offerSize]byte
	pinner      runtime.Pinner
}

// A Handle refers to one use of a request.
type Handle struct {
	r  *request
	id uint64
}

func (r *request) handle() Handle { return Handle{r, r.id} }

// pending reports whether h's use of the request is still under way.
func (h Handle) pending() bool { return h.r.id == h.id && h.r.state != done }

// Remembered is how many non-blocking calls may start before the outcome of one
// that was waited for is forgotten.
const Remembered = 256

var (
	errForgotten = errors.New("this request was waited for long ago, and its outcome is no longer known")
	errTwoWaits  = errors.New("another goroutine is already waiting for this request")
)

type pool struct {
	requests []*request     // all of them, by index
	spare    []*request     // of blocking calls
	retirees fifo[*request] // of non-blocking calls, whose outcome may be asked for again
	claims   uint64         // those that have not been waited for
	started  uint64         // non-blocking calls so far
}

func (e *Engine) newRequest(ctx context.Context, as role, p *peer, v Envelope, buf []byte) *request {
	r := e.blank()
	r.role, r.state, r.ctx, r.peer, r.buf, r.link.key = as, unmatched, ctx, p, buf, v
	r.moved, r.direct = 0, false
	return r
}

// blank returns a request that is done, and has succeeded.
func (e *Engine) blank() (r *request) {
	switch n := len(e.spare); {
	case e.retirees.len > 0 && (*e.retirees.front()).retired+Remembered <= e.started:
		r = e.retirees.pop()
	case n > 0:
		r, e.spare = e.spare[n-1], e.spare[:n-1]
	default:
		r = &request{engine: e, id: uint64(len(e.requests)) << 32}
		r.link.owner = r
		e.requests = append(e.requests, r)
	}
	r.id = r.id>>32<<32 | uint64(uint32(r.id)+1)
	r.status, r.err = Status{}, nil
	return r
}

// lookup returns the pending request that a peer named, or nil.
func (e *Engine) lookup(id uint64, as role, p *peer) *request {
	if index := id >> 32; index < uint64(len(e.requests)) {
		if r := e.requests[index]; (Handle{r, id}).pending() && r.role == as && r.peer == p {
			return r
		}
	}
	return nil
}

// complete ends a request, which lets go of its buffer.
func (e *Engine) complete(r *request, err error) {
	if r.pinned {
		r.pinner.Unpin()
		r.pinned = false
	}
	if err != nil {
		r.err = err
	}
	r.state, r.ctx, r.buf, r.grow = done, nil, nil, nil
	if r.waiter != nil {
		e.notify(r.waiter)
	} else if r.absorbs != nil {
		e.absorbed(r)
	}
}

// finish waits for the request of a blocking call, and frees it.
func (e *Engine) finish(r *request) (Status, error) {
	if r.state != done && !e.hover(r) {
		e.await(r)
	}
	e.spare = append(e.spare, r)
	return r.status, r.err
}

// claim hands out the request of a non-blocking call.
func (e *Engine) claim(r *request) Handle {
	e.started++
	r.claimed = true
	e.claims++
	hw.Publish(&e.unwaited, e.claims)
	return r.handle()
}

// Valid reports whether h came from a call, as the zero Handle did not.
func (h Handle) Valid() bool { return h.r != nil }

// A Batch waits for one request after another, and keeps the lock in between.
type Batch struct{ locked *Engine }

// Wait returns the request's outcome when it has one.
func (b *Batch) Wait(h Handle) (Status, error) {
	r := h.r
	e := r.engine
	if b.locked != e {
		b.End()
		e.mu.Lock()
		b.locked = e
	}
	switch {
	case !h.pending():
	case r.waiter != nil:
		return Status{}, errTwoWaits
	case !e.hover(r):
		e.await(r)
	}
	if r.id != h.id {
		return Status{}, errForgotten
	}
	if r.claimed {
		r.claimed, r.retired = false, e.started
		e.retirees.push(r)
		e.claims--
		hw.Publish(&e.unwaited, e.claims)
	}
	return r.status, r.err
}

// End must follow the last Wait.
func (b *Batch) End() {
	if b.locked != nil {
		b.locked.mu.Unlock()
	}
}

// Wait is a Batch of one.
func (h Handle) Wait() (Status, error) {
	var b Batch
	s, err := b.Wait(h)
	b.End()
	return s, err
}

// Test makes some progress, and reports whether Wait would now return at once.
func (h Handle) Test() bool {
	e := h.r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if h.pending() {
		e.glance()
	}
	if h.pending() {
		e.heed(h.r)
	}
	return !h.pending()
}

// WaitAny returns the index of a handle whose Wait would return at once, from
// among the valid ones that have not been waited for, or -1 if there are none.
func WaitAny(handles []Handle) (int, error) {
	var e *Engine
	for _, h := range handles {
		if h.Valid() {
			e = h.r.engine
		}
	}
	if e == nil {
		return -1, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for {
		pending := make([]*request, 0, 16)
		for i, h := range handles {
			switch {
			case !h.Valid() || h.r.id != h.id || !h.r.claimed:
			case !h.pending():
				return i, nil
			case h.r.waiter != nil:
				return i, errTwoWaits
			default:
				pending = append(pending, h.r)
			}
		}
		if len(pending) == 0 {
			return -1, nil
		}
		e.await(pending...)
	}
}

// Cancel takes the request back if it has not been matched, as the end of its
// context would. It must still be waited for.
func (h Handle) Cancel(cause error) {
	e := h.r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if h.pending() {
		e.withdraw(h.r, cause)
	}
}

// heed takes back a request whose context has ended.
func (e *Engine) heed(r *request) {
	if r.ctx != nil && r.ctx.Err() != nil {
		e.withdraw(r, r.ctx.Err())
	}
}

// withdraw ends a request with cause, unless it has been matched. Only the
// receiver knows whether a send has, so that takes a round trip.
func (e *Engine) withdraw(r *request, cause error) {
	r.ctx = nil
	switch {
	case r.state != unmatched:
	case r.role == sending:
		r.state, r.err = recalling, cause
		e.post(r.peer, frame{header: r.link.key.header(kindWithdraw, r.id)})
	default:
		e.unpost(r)
		e.complete(r, cause)
	}
}
