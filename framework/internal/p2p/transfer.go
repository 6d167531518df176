package p2p

import (
	"encoding/binary"

	"github.com/mca/mca/framework/btl"
)

// A long message waits at its sender until it is matched, and then lands
// directly in the receiver's buffer, in one of two ways:
//
//	offer, accept, pieces        the sender copies in while the receiver copies out
//	offer, (receiver reads), fin the sender need not be there at all
//
// The first is usually faster and the second is always available to a Copier,
// so a receiver may ask for pieces and read the rest itself if they stop coming.

const (
	offerSize = 8 + 8*len(btl.Remote{})
	// readStep bounds how long one read keeps the lock.
	readStep = 4 << 20
	// piecesPerMessage is enough for the two copies to overlap almost fully.
	piecesPerMessage = 8
)

type transfers struct {
	reading  fifo[Handle] // receives that read their sender's memory
	standing fifo[Handle] // receives that get pieces, but could read
}

// describe returns the payload of a send's offer.
func (r *request) describe() []byte {
	b := binary.LittleEndian.AppendUint64(r.offer[:0], uint64(len(r.buf)))
	if r.peer.copier == nil || len(r.buf) <= r.peer.limits.Eager {
		return b
	}
	r.pinner.Pin(&r.buf[0])
	r.pinned = true
	if remote, ok := r.peer.copier.Expose(r.buf); ok {
		for _, word := range remote {
			b = binary.LittleEndian.AppendUint64(b, word)
		}
	}
	return b
}

func (a *arrival) parseOffer(payload []byte) bool {
	if a.readable = len(payload) == offerSize; !a.readable && len(payload) != 8 {
		return false
	}
	a.size = int(binary.LittleEndian.Uint64(payload))
	for i := 0; a.readable && i < len(a.remote); i++ {
		a.remote[i] = binary.LittleEndian.Uint64(payload[8+8*i:])
	}
	return a.size >= 0 && a.size < 1<<kindShift
}

// fetch starts to bring in the offered message that r has matched.
func (e *Engine) fetch(r *request, a *arrival) {
	p := a.from
	r.partner, r.remote = a.send, a.remote
	advice := btl.UseFrames
	if a.readable && p.copier != nil {
		advice = p.copier.Advise(p.rank, a.remote)
	}
	switch {
	case len(r.buf) == 0:
		r.mayRead = true // so that the sender gets its fin
		e.advance(r, 0)
	case advice == btl.UseFrames:
		e.askForPieces(r, kindAccept)
	case advice == btl.PreferFrames && !e.contended(): // overlap takes two processors
		r.mayRead = true
		e.standing.push(r.handle())
		e.askForPieces(r, kindMayRead)
	default:
		r.mayRead, r.unasked = true, true
		e.reading.push(r.handle())
		e.Wake()
	}
}

func (e *Engine) askForPieces(r *request, k kind) {
	r.unasked = false
	e.post(r.peer, frame{header: header(k, uint64(len(r.buf)), r.partner, r.id)})
}

// stream starts sending the first size bytes of an accepted message.
func (e *Engine) stream(r *request, size int, recv uint64, mayRead bool) bool {
	if r == nil || r.state == committed || size == 0 || size > len(r.buf) {
		return false
	}
	r.state, r.err, r.buf, r.partner, r.mayRead = committed, nil, r.buf[:size], recv, mayRead
	r.peer.streams.push(r.handle())
	e.markBusy(r.peer)
	return true
}

// cutPiece queues the next piece of the peer's accepted sends, if there is one.
func (p *peer) cutPiece() bool {
	for ; p.streams.len > 0; p.streams.pop() {
		h := *p.streams.front()
		r := h.r
		if !h.pending() || r.moved == len(r.buf) {
			continue
		}
		size := min(max(len(r.buf)/piecesPerMessage&^63, p.limits.MinPiece), p.limits.MaxPiece, len(r.buf)-r.moved)
		p.queue.push(frame{header(kindPiece, uint64(r.moved), r.partner, 0), r.buf[r.moved:][:size], r})
		// With no fin to come, the last piece takes over the receiver's hold.
		if r.moved += size; r.mayRead || r.moved < len(r.buf) {
			r.holds++
		}
		return true
	}
	return false
}

// fetched ends a send whose receiver has all that it wants.
func (e *Engine) fetched(r *request) bool {
	if r == nil {
		return false
	}
	r.state, r.err, r.moved = committed, nil, len(r.buf)
	e.release(r)
	return true
}

// land puts a piece in place.
func (e *Engine) land(r *request, offset int, piece []byte) bool {
	if r == nil {
		return true // it read the rest itself
	}
	if r.state != committed || len(piece) == 0 || offset > r.moved || offset+len(piece) > len(r.buf) {
		return false
	}
	if &piece[0] != &r.buf[offset] {
		copy(r.buf[offset:], piece)
	}
	e.advance(r, offset+len(piece))
	return true
}

// advance notes that a receive has its first n bytes.
func (e *Engine) advance(r *request, n int) {
	if r.moved = max(r.moved, n); r.moved < len(r.buf) {
		return
	}
	e.complete(r, nil)
	if r.mayRead {
		e.post(r.peer, frame{header: header(kindFin, 0, r.partner, 0)})
	}
	for e.standing.len > 0 && !e.standing.front().pending() {
		e.standing.pop()
	}
}

// read copies one step of the oldest receive that reads for itself.
func (e *Engine) read() {
	h := *e.reading.front()
	if r := h.r; h.pending() {
		step := r.buf[r.moved:min(r.moved+readStep, len(r.buf))]
		err := r.peer.copier.Read(r.peer.rank, r.remote, r.moved, step)
		switch {
		case !h.pending(): // the btl gave up on the peer
		case err == nil:
			e.advance(r, r.moved+len(step))
			if h.pending() {
				return
			}
		case r.unasked:
			e.askForPieces(r, kindMayRead)
		}
	}
	e.reading.pop()
}

// rescue makes a receive whose pieces have stopped coming read the rest, and
// reports whether there was one.
func (e *Engine) rescue() bool {
	if e.standing.len == 0 {
		return false
	}
	e.reading.push(e.standing.pop())
	return true
}
