package p2p

import (
	"context"
	"slices"

	"github.com/mca/mca/framework/internal/layout"
)

// A scattered buffer travels as its packed form, so its message is like any other. A message within the eager
// limit is packed at once. A longer one always moves in fragments, each packed when the btl is ready for it and
// unpacked from the frame that brings it. So the two ranks work at the same time, and neither holds the whole.

const (
	// A piece is short enough to be in the cache when the btl copies it, and long enough to pay for its frame.
	minPiece       = 4 << 10
	minCostlyPiece = 32 << 10 // This is for a btl that makes a system call for each frame.
	maxPiece       = 128 << 10

	// sparePieces is how many of the packings that are not in use keep their memory.
	sparePieces = 64
)

// A packing is what a request needs beyond buf when its data is scattered.
type packing struct {
	data  layout.Buffer
	size  int    // So many bytes of the packed form are to move.
	piece []byte // It holds the bytes that were packed last.

	offset int
	fill   func([]byte) // It is packAtOffset, which is kept since a method value allocates.
}

func (e *Engine) newPacking(data *layout.Buffer) (k *packing) {
	if n := len(e.sparePackings); n > 0 {
		k, e.sparePackings = e.sparePackings[n-1], e.sparePackings[:n-1]
	} else {
		k = new(packing)
		k.fill = k.packAtOffset
	}
	k.data, k.size = *data, data.Size()
	return k
}

func (e *Engine) freePacking(k *packing) {
	k.data = layout.Buffer{}
	if len(e.sparePackings) >= sparePieces || e.failure != nil { // After a failure a btl may still hold the piece.
		k.piece = nil
	}
	e.sparePackings = append(e.sparePackings, k)
}

func (k *packing) packAtOffset(payload []byte) { k.data.Pack(payload, k.offset) }

// pack returns part of the packed form, which is good until the next call.
func (k *packing) pack(offset, size int) []byte {
	k.piece = slices.Grow(k.piece[:0], size)[:size]
	k.data.Pack(k.piece, offset)
	return k.piece
}

// scattered reports whether the request's bytes must be packed or unpacked as they move. It then has no buf.
func (r *request) scattered() bool { return r.packing != nil && r.buf == nil }

// size returns how many bytes the request has to send, or has room for.
func (r *request) size() int {
	if r.scattered() {
		return r.packing.size
	}
	return len(r.buf)
}

// limit cuts the request down to the bytes that are going to move.
func (r *request) limit(size int) {
	if r.scattered() {
		r.packing.size = size
	} else {
		r.buf = r.buf[:size]
	}
}

// memory returns the program's memory that the request may touch.
func (r *request) memory() []byte {
	if r.packing != nil {
		return r.packing.data.Span()
	}
	return r.buf
}

// pieceSize returns the length of the fragments of a scattered message.
func (p *peer) pieceSize(k *packing) int {
	least, pieces := minPiece, fragmentsPerMessage
	if p.batcher != nil {
		least = minCostlyPiece
	}
	if !k.data.InRows() { // Packing is then slow, and the receiver idles while it waits for the first piece.
		pieces *= 4
	}
	return min(max(k.size/pieces&^63, least), maxPiece, p.limits.MaxPiece)
}

// fillFragment packs the next fragment for a peer straight into its btl's memory, and reports whether there was room.
func (e *Engine) fillFragment(p *peer) bool {
	r := *p.fragmenting.front()
	k := r.packing
	size := min(p.pieceSize(k), k.size-r.moved)
	k.offset = r.moved
	if !p.filler.Fill(p.rank, header(kindFragment, uint64(r.moved), r.partner, 0), size, k.fill) {
		return false
	}
	r.moved += size
	if r.moved == k.size {
		e.complete(p.fragmenting.pop(), nil)
	}
	return true
}

// startSendBuffer sends a buffer, and returns its request, which may be done.
func (e *Engine) startSendBuffer(ctx context.Context, p *peer, v Envelope, data *layout.Buffer, mode Mode) *request {
	buf, eager := data.Span(), p.countAndTakeCredit(data.Size(), mode)
	var k *packing
	if !data.Dense() {
		k = e.newPacking(data)
		if k.size > p.limits.Eager {
			r := e.newRequest(ctx, sending, p, v, nil)
			r.packing, r.synchronous = k, mode == Synchronous
			e.sendRTS(r, false)
			return r
		}
		buf = k.pack(0, k.size)
	}
	var r *request
	if eager && p.queue.len == 0 && p.module.Send(p.rank, headerOf(v, kindEager, 0), buf) {
		r = e.takeRequest()
	} else {
		r = e.startSend(ctx, p, v, buf, eager, mode)
	}
	if r.state != done {
		r.packing = k
	} else if k != nil {
		e.freePacking(k)
	}
	return r
}

// newRecvBuffer returns a receive into a buffer, which has yet to be posted.
func (e *Engine) newRecvBuffer(ctx context.Context, p *peer, v Envelope, data *layout.Buffer) *request {
	if data.Dense() {
		return e.newRequest(ctx, receiving, p, v, data.Span())
	}
	r := e.newRequest(ctx, receiving, p, v, nil)
	r.packing = e.newPacking(data)
	return r
}

// SendBuffer is Send for data that may be scattered.
func (e *Engine) SendBuffer(ctx context.Context, dest int, v Envelope, data *layout.Buffer, mode Mode) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, dest)
	if err == nil {
		_, err = e.finish(e.startSendBuffer(ctx, p, v, data, mode))
	}
	return err
}

// IsendBuffer starts a SendBuffer.
func (e *Engine) IsendBuffer(
	ctx context.Context, dest int, v Envelope, data *layout.Buffer, mode Mode,
) (Handle, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, dest)
	if err != nil {
		return Handle{}, err
	}
	return e.newHandle(e.startSendBuffer(ctx, p, v, data, mode)), nil
}

// RecvBuffer is Recv for data that may be scattered.
func (e *Engine) RecvBuffer(ctx context.Context, source int, v Envelope, data *layout.Buffer) (Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, source)
	if err != nil {
		return Status{}, err
	}
	r := e.newRecvBuffer(ctx, p, v, data)
	e.postRecv(r)
	return e.finish(r)
}

// IrecvBuffer starts a RecvBuffer.
func (e *Engine) IrecvBuffer(ctx context.Context, source int, v Envelope, data *layout.Buffer) (Handle, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, source)
	if err != nil {
		return Handle{}, err
	}
	r := e.newRecvBuffer(ctx, p, v, data)
	e.postRecv(r)
	return e.newHandle(r), nil
}
