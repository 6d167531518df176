package p2p

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

type role uint8

const (
	sending role = iota
	receiving
	probing
	meetingRole
)

type state uint8

const (
	done      state = iota // or not in use
	unmatched              // can still be taken back
	recalling              // a send whose receiver has been asked to give it back
	committed              // will finish or fail, whatever its context says
)

// A request is one send, receive or probe. Requests are reused. The fields that a short message needs come first.
type request struct {
	engine  *Engine
	id      uint64   // It is the index in pool.requests, and then how often it has been used.
	next    *request // It follows this one in the posted queue, or among the retired.
	retired uint64   // This was pool.started when it was waited for.
	role    role
	state   state
	claimed bool // A Handle is out, and has not been waited for.
	listed  bool // It is in pool.listed.
	direct  bool // It is a receive that copies from the sender's memory.
	pinned  bool
	key     Envelope
	ctx     context.Context // It is nil once its end has been acted on.
	peer    *peer           // It is nil while a receive's source is open.
	buf     []byte
	Outcome

	waiter  *waiter
	grow    func(size int) []byte // It supplies buf when the size is known.
	absorbs *message              // This receive fills it, for no caller.
	link    link[request]         // It files the request in the index of posted receives.
	order   uint64
	meeting meeting

	// The rest serves a long message.
	moved       int    // bytes of buf sent or received
	partner     uint64 // id of the request at the other end
	synchronous bool
	holds       int // what that still waits for: its own reading, and the sender's writing
	trial       trial
	remote      btl.Remote
	offer       [offerSize]byte
	pinner      runtime.Pinner
}

// An Outcome is how a request ended.
type Outcome struct {
	Status Status
	Err    error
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
	forgotten   = Outcome{Err: errors.New("this request was waited for long ago, and its outcome is no longer known")}
	errTwoWaits = errors.New("another goroutine is already waiting for this request")
	waitedTwice = Outcome{Err: errTwoWaits}
)

type pool struct {
	// The requests of non-blocking calls retire to this queue, since their outcome may be asked for again.
	oldest, newest *request
	started        uint64        // It counts non-blocking calls.
	unwaited       atomic.Uint64 // It counts those that have not been waited for, and is read without the lock.

	requests []*request // These are all of them, by index.
	listed   []*request // These include all that are pending.
	spare    []*request // These served blocking calls.
}

func (e *Engine) newRequest(ctx context.Context, as role, p *peer, v Envelope, buf []byte) *request {
	r := e.recycle()
	if r == nil {
		r = e.blank()
	}
	r.start(ctx, as, p, v, buf)
	if !r.listed {
		e.list(r)
	}
	return r
}

func (r *request) start(ctx context.Context, as role, p *peer, v Envelope, buf []byte) {
	r.role, r.state, r.direct, r.ctx, r.peer, r.buf, r.key = as, unmatched, false, ctx, p, buf, v
}

func (e *Engine) list(r *request) { r.listed, e.listed = true, append(e.listed, r) }

// pending returns the requests that are not done. Requests leave the list only here, off the path of a message.
func (e *Engine) pending() []*request {
	e.listed = slices.DeleteFunc(e.listed, func(r *request) bool {
		r.listed = r.state != done
		return !r.listed
	})
	return e.listed
}

// recycle is blank for the commonest case, and otherwise returns nil. It is small enough to be inlined.
func (e *Engine) recycle() *request {
	r := e.oldest
	if r == nil || r.retired+Remembered > e.started {
		return nil
	}
	e.oldest = r.next
	r.renew()
	return r
}

// blank returns a request that is done, and has succeeded.
func (e *Engine) blank() (r *request) {
	if r = e.recycle(); r != nil {
		return r
	}
	if n := len(e.spare); n > 0 {
		r, e.spare = e.spare[n-1], e.spare[:n-1]
	} else {
		r = &request{engine: e, id: uint64(len(e.requests)) << 32}
		r.link.owner = r
		e.requests = append(e.requests, r)
	}
	r.renew()
	return r
}

func (r *request) renew() { r.id, r.Outcome = r.id>>32<<32|uint64(uint32(r.id)+1), Outcome{} }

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
		r.Err = err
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
	return r.Status, r.Err
}

// claim hands out the request of a non-blocking call.
func (e *Engine) claim(r *request) Handle {
	e.started++
	r.claimed = true
	hw.Publish(&e.unwaited, e.unwaited.Load()+1)
	return r.handle()
}

// Valid reports whether h came from a call, as the zero Handle did not.
func (h Handle) Valid() bool { return h.r != nil }

// A Batch waits for one request after another, and keeps the lock in between.
type Batch struct{ locked *Engine }

// Wait returns the request's outcome when it has one. That is good until the next Wait or End.
func (b *Batch) Wait(h Handle) *Outcome {
	if r := h.r; b.locked == r.engine && r.id == h.id && r.state == done {
		return r.retire()
	}
	return b.block(h)
}

func (b *Batch) block(h Handle) *Outcome {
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
		return &waitedTwice
	case !e.hover(r):
		e.await(r)
	}
	if r.id != h.id {
		return &forgotten
	}
	return r.retire()
}

// retire notes that a request has been waited for.
func (r *request) retire() *Outcome {
	if e := r.engine; r.claimed {
		if e.oldest == nil {
			e.oldest = r
		} else {
			e.newest.next = r
		}
		e.newest, r.next, r.claimed, r.retired = r, nil, false, e.started
		hw.Publish(&e.unwaited, e.unwaited.Load()-1)
	}
	return &r.Outcome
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
	o := *b.block(h)
	b.End()
	return o.Status, o.Err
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
		r.state, r.Err = recalling, cause
		e.post(r.peer, frame{header: r.key.header(kindWithdraw, r.id)})
	case r.role == meetingRole:
		e.leaveMeeting(r, cause)
	default:
		e.posted.remove(r)
		e.complete(r, cause)
	}
}
