package p2p

import (
	"encoding/binary"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

// A long message waits at its sender until it is matched, and then lands
// directly in the receiver's buffer. Here it comes in frames, which any btl can
// do: offer, accept, pieces. direct.go has the way that needs a Copier.

const (
	remoteSize = 8 * len(btl.Remote{})
	offerSize  = 8 + remoteSize
	// maxMessage is more than any process can hold, and less than makes Go panic.
	maxMessage = 1 << 46

	// piecesPerMessage is enough for the copies in and out to overlap almost fully.
	piecesPerMessage = 8
)

func appendRemote(b []byte, remote btl.Remote) []byte {
	for _, word := range remote {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b
}

func parseRemote(b []byte) (remote btl.Remote) {
	for i := range remote {
		remote[i] = binary.LittleEndian.Uint64(b[8*i:])
	}
	return remote
}

// describe returns the payload of a send's offer.
func (r *request) describe() []byte {
	b := binary.LittleEndian.AppendUint64(r.offer[:0], uint64(len(r.buf)))
	if remote, ok := r.expose(); ok {
		return appendRemote(b, remote)
	}
	return b
}

func (a *arrival) parseOffer(payload []byte) bool {
	if a.readable = len(payload) == offerSize; a.readable {
		a.remote = parseRemote(payload[8:])
	} else if len(payload) != 8 {
		return false
	}
	a.size = int(binary.LittleEndian.Uint64(payload))
	return a.size >= 0 && a.size <= maxMessage
}

// fetch starts to bring in the offered message that r has matched.
func (e *Engine) fetch(r *request, a *arrival) {
	p := a.from
	r.partner, r.remote, r.moved = a.send, a.remote, 0
	r.trial = trial{}
	if len(r.buf) == 0 {
		e.finishDirect(r)
	} else if !a.readable || p.copier == nil || !p.copier.CanCopy(p.rank, a.remote) {
		e.askForPieces(r, unreadable(a))
	} else if frames, eager := e.chooseFrames(r, a); frames {
		e.askForPieces(r, eager)
	} else {
		r.direct, r.holds = true, 1
		e.reading.push(r.handle())
		e.Wake()
	}
}

// unreadable returns how many messages the sender of one that cannot be copied directly should not offer.
func unreadable(a *arrival) int {
	if a.paid {
		return maxRun
	}
	return 0
}

// askForPieces accepts a message. It also lets the sender skip the offers of so many paid ones.
func (e *Engine) askForPieces(r *request, eager int) {
	r.direct, r.moved = false, 0
	if eager > 0 {
		e.post(r.peer, frame{header: header(kindSkipOffers, uint64(eager), 0, 0)})
	}
	e.post(r.peer, frame{header: header(kindAccept, uint64(len(r.buf)), r.partner, r.id)})
}

// stream starts sending the first size bytes of an accepted message.
func (e *Engine) stream(r *request, size int, recv uint64) bool {
	if r == nil || r.state == committed || size == 0 || size > len(r.buf) {
		return false
	}
	r.state, r.Err, r.buf, r.partner, r.moved = committed, nil, r.buf[:size], recv, 0
	r.peer.streams.push(r)
	e.markBusy(r.peer)
	return true
}

// cutPiece queues the next piece of the peer's accepted sends.
func (p *peer) cutPiece() {
	r := *p.streams.front()
	size := min(max(len(r.buf)/piecesPerMessage&^63, p.limits.MinPiece), p.limits.MaxPiece, len(r.buf)-r.moved)
	f := frame{header: header(kindPiece, uint64(r.moved), r.partner, 0), payload: r.buf[r.moved:][:size]}
	if r.moved += size; r.moved == len(r.buf) {
		f.completes = p.streams.pop()
	}
	p.queue.push(f)
}

// landing returns where a receive wants its next piece, or nil if it wants no such piece.
func (r *request) landing(offset, size int) []byte {
	if r == nil || r.state != committed || r.direct || size == 0 || offset != r.moved || size > len(r.buf)-offset {
		return nil
	}
	return r.buf[offset:][:size]
}

// land puts a piece in place, unless the btl has.
func (e *Engine) land(r *request, offset int, piece []byte) bool {
	place := r.landing(offset, len(piece))
	if place == nil {
		return false
	}
	if &piece[0] != &place[0] {
		hw.Copy(place, piece)
	}
	if r.moved += len(piece); r.moved == len(r.buf) {
		e.endTrial(r)
		e.complete(r, nil)
	}
	return true
}
