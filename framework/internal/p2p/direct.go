package p2p

import (
	"encoding/binary"
	"time"

	"github.com/mca/mca/framework/btl"
)

// Over a Copier a long message is copied once, from buffer to buffer, and both
// ranks' processors can share the work:
//
//	receiver  asks for help with the second half of a stretch, and reads the first
//	sender    if it is polling, claims the second half, writes it, and says so
//	receiver  claims the second half itself if the sender has not, and reads it
//	receiver  sends fin after the last stretch
//
// A claim is a compare-and-swap on the receiver's ticket, which both can reach.
// So a sender that is computing delays nothing, and never writes late.

const (
	// stretch bounds how long a copy keeps the lock.
	stretch  = 4 << 20
	helpSize = 16 + remoteSize
)

type transfers struct {
	reading    fifo[Handle] // receives with something left to read
	trialEnded time.Duration
	tickets    uint64 // issued so far
}

// expose pins a request's buffer, and describes it for the peer to copy.
func (r *request) expose() (btl.Remote, bool) {
	if r.peer.copier == nil || len(r.buf) <= r.peer.longestFrame {
		return btl.Remote{}, false
	}
	if !r.pinned {
		r.pinner.Pin(&r.buf[0])
		r.pinned = true
	}
	return r.peer.copier.Expose(r.peer.rank, r.buf)
}

// read brings in one stretch of the oldest direct receive.
func (e *Engine) read() {
	h := *e.reading.front()
	r := h.r
	if !h.pending() || !r.direct {
		e.reading.pop()
		return
	}
	p, start, end := r.peer, r.moved, min(r.moved+stretch, len(r.buf))
	middle := start + (end-start)/2&^63
	if !e.askForHelp(r, middle, end) {
		middle = end
	}
	err := p.copier.Read(p.rank, r.remote, start, r.buf[start:middle])
	switch {
	case middle == end:
	case !p.copier.Ticket(e.rank).CompareAndSwap(e.tickets, 0):
		r.holds++ // until the sender says that it has written
	case err == nil:
		err = p.copier.Read(p.rank, r.remote, middle, r.buf[middle:end])
	}
	switch r.moved = end; {
	case !h.pending(): // the btl gave up on the peer
	case err != nil:
		e.askForPieces(r, 0)
	case end == len(r.buf):
		e.reading.pop()
		e.release(r)
	}
}

func (e *Engine) askForHelp(r *request, start, end int) bool {
	p := r.peer
	if p.queue.len > 0 || end-start <= p.longestFrame/2 {
		return false
	}
	remote, ok := r.expose()
	if !ok {
		return false
	}
	e.tickets++
	p.copier.Ticket(e.rank).Store(e.tickets)
	payload := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(p.help[:0], r.id), uint64(end))
	e.post(p, frame{header: header(kindHelp, uint64(start), r.partner, e.tickets), payload: appendRemote(payload, remote)})
	return true
}

// help writes part of a send into its receiver's buffer, unless it is too late.
func (e *Engine) help(r *request, start int, ticket uint64, payload []byte) bool {
	if r == nil || r.peer.copier == nil || len(payload) != helpSize {
		return false
	}
	p := r.peer
	recv, end, remote := binary.LittleEndian.Uint64(payload), int(binary.LittleEndian.Uint64(payload[8:])), parseRemote(payload[16:])
	if start >= end || end > len(r.buf) {
		return false
	}
	if word := p.copier.Ticket(p.rank); word.Load() == ticket && p.copier.CanCopy(p.rank, remote) && word.CompareAndSwap(ticket, 0) {
		failed := uint64(0)
		if p.copier.Write(p.rank, remote, start, r.buf[start:end]) != nil {
			failed = 1
		}
		e.post(p, frame{header: header(kindWrote, failed, recv, 0)})
	}
	return true
}

// wrote takes note of the sender's help.
func (e *Engine) wrote(r *request, failed bool) bool {
	switch {
	case r == nil:
		return false
	case !r.direct: // it is all coming again in pieces
	case failed:
		e.askForPieces(r, 0)
	default:
		e.release(r)
	}
	return true
}

// release ends one of the things that a direct receive waits for.
func (e *Engine) release(r *request) {
	if r.holds--; r.holds == 0 {
		e.finishDirect(r)
	}
}

func (e *Engine) finishDirect(r *request) {
	e.endTrial(r)
	e.complete(r, nil)
	e.post(r.peer, frame{header: header(kindFin, 0, r.partner, 0)})
}
