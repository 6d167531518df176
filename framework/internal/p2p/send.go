package p2p

import "context"

// Credit bounds what a receiver holds for one sender. A message within the
// btl's eager limit is sent whole while credit lasts. Any other is only
// offered, which takes no credit, so it never blocks the messages behind it.
const (
	creditWindow = 4 << 20
	creditBatch  = 256 << 10 // credit goes back in lumps this big
	overhead     = 256       // what holding a message costs beyond its bytes

	// Larger messages leave enough credit for a thousand small ones.
	smallMessage = 1 << 10
	smallReserve = 2 << 20
)

// unbatched is how many non-blocking sends in a row leave at once. A longer
// burst over a costly btl is gathered until the next poll.
const unbatched = 2

// A Mode is a way of sending.
type Mode bool

// The modes.
const (
	Standard    Mode = false
	Synchronous Mode = true // completes only once it has been matched
)

// known is admit where that has nothing to do, and otherwise returns nil. It is
// small enough to be inlined. The calls that use it are the hot path, which is
// also why they do not defer their Unlock. They ask their context first, so that a nil one
// panics without the lock.
func (e *Engine) known(ctxErr error, rank int) *peer {
	if ctxErr != nil || e.gate != nil || e.failure != nil || rank == Any {
		return nil
	}
	return e.peers[rank]
}

// admit checks that a call can start, and returns the peer that it names.
func (e *Engine) admit(ctx context.Context, rank int) (*peer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for e.gate != nil {
		gate := e.gate
		e.mu.Unlock()
		<-gate
		e.mu.Lock()
	}
	if e.failure != nil || rank == Any {
		return nil, e.failure
	}
	return e.peer(rank)
}

// Send returns when buf may be reused. dest is a world rank.
func (e *Engine) Send(ctx context.Context, dest int, v Envelope, buf []byte, mode Mode) (err error) {
	ctxErr := ctx.Err()
	e.mu.Lock()
	p := e.known(ctxErr, dest)
	if p == nil {
		p, err = e.admit(ctx, dest)
	}
	if err == nil {
		if eager := p.spend(len(buf), mode); !eager || p.queue.len > 0 || !p.module.Send(dest, v.header(kindEager, 0), buf) {
			_, err = e.finish(e.startSend(ctx, p, v, buf, eager, mode))
		}
	}
	e.mu.Unlock()
	return err
}

// Isend starts a Send.
func (e *Engine) Isend(ctx context.Context, dest int, v Envelope, buf []byte, mode Mode) (h Handle, err error) {
	ctxErr := ctx.Err()
	e.mu.Lock()
	p := e.known(ctxErr, dest)
	if p == nil {
		p, err = e.admit(ctx, dest)
	}
	if err == nil {
		if eager := p.spend(len(buf), mode); !eager || p.queue.len > 0 || p.batcher != nil && e.inBurst(p, len(buf)) || !p.module.Send(dest, v.header(kindEager, 0), buf) {
			h = e.claim(e.startSend(ctx, p, v, buf, eager, mode))
		} else if r := e.recycle(); r != nil {
			h = e.claim(r)
		} else {
			h = e.claim(e.blank())
		}
	}
	e.mu.Unlock()
	return h, err
}

// spend counts a message, and takes the credit for it if it can be eager.
func (p *peer) spend(size int, mode Mode) bool {
	p.sent++
	p.sentBytes += uint64(size)
	return mode == Standard && size <= p.longestFrame && p.pay(size)
}

func (p *peer) pay(size int) bool {
	left := p.credit - size - overhead
	if size > p.limits.Eager || left < 0 || size > smallMessage && left < smallReserve {
		return false
	}
	p.credit = left
	return true
}

// repay gives back the credit of an eager message that has been received.
func (e *Engine) repay(p *peer, size int) {
	if p.owed += size + overhead; p.owed >= creditBatch {
		e.settle(p)
	}
}

func (e *Engine) settle(p *peer) {
	e.post(p, frame{header: header(kindCredit, uint64(p.owed), 0, 0)})
	p.owed = 0
}

func (e *Engine) inBurst(p *peer, size int) bool {
	if size > smallMessage {
		return false
	}
	if p.burstAt != e.polls {
		p.burstAt, p.burst = e.polls, 0
	}
	p.burst++
	return p.burst > unbatched
}

// startSend sends a message that cannot be done with at once.
func (e *Engine) startSend(ctx context.Context, p *peer, v Envelope, buf []byte, eager bool, mode Mode) *request {
	paid := eager
	if !paid && mode == Standard && len(buf) <= p.limits.Eager {
		paid = p.pay(len(buf))
		if !paid {
			e.drain() // Credit comes back unseen to a rank that only sends.
			paid = p.pay(len(buf))
		}
		eager = paid && len(buf) <= p.longestFrame
		if paid && !eager && p.skipOffers > 0 {
			eager = true
			p.skipOffers--
		}
		if eager && e.failure == nil && p.queue.len == 0 && p.module.Send(p.rank, v.header(kindEager, 0), buf) {
			return e.blank()
		}
	}
	r := e.newRequest(ctx, sending, p, v, buf)
	r.synchronous = mode == Synchronous
	switch {
	case e.failure != nil: // the btl has just lost the peer
		e.complete(r, e.failure)
	case eager:
		r.state = committed
		e.enqueue(p, frame{v.header(kindEager, 0), buf, r})
	case paid:
		e.post(p, frame{header: v.header(kindPaidOffer, r.id), payload: r.describe()})
	case mode == Synchronous:
		e.post(p, frame{header: v.header(kindSyncOffer, r.id), payload: r.describe()})
	default:
		e.post(p, frame{header: v.header(kindOffer, r.id), payload: r.describe()})
	}
	return r
}
