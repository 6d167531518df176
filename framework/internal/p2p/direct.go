package p2p

import (
	"encoding/binary"
	"time"

	"github.com/mca/mca/framework/btl"
)

// Over a Copier a long message is copied once, from buffer to buffer, and both
// ranks' processors can share the work:
//
//	receiver  sends a put request for the second half of a chunk, and reads the first
//	sender    if it is polling, claims the second half, writes it, and says so
//	receiver  claims the second half itself if the sender has not, and reads it
//	receiver  sends fin after the last chunk
//
// A claim is a compare-and-swap on the receiver's ticket, which both can reach.
// So a sender that is computing delays nothing, and never writes late.

const (
	// copyChunk bounds how long a copy keeps the lock.
	copyChunk      = 4 << 20
	putRequestSize = 16 + remoteSize
)

type directState struct {
	reading    fifo[Handle]  // These receives have something left to read.
	trialEnded time.Duration // The chooser's latest trial ended then.
	putSeq     uint64        // It numbers the put requests, and is their ticket.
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

// read brings in one chunk of the oldest direct receive.
func (e *Engine) read() {
	h := *e.reading.front()
	r := h.r
	if !h.pending() || !r.direct {
		e.reading.pop()
		return
	}
	p, start, end := r.peer, r.moved, min(r.moved+copyChunk, len(r.buf))
	middle := start + (end-start)/2&^63
	if !e.requestPut(r, middle, end) {
		middle = end
	}
	err := p.copier.Read(p.rank, r.remote, start, r.buf[start:middle])
	switch {
	case middle == end:
	case !p.copier.Ticket(e.rank).CompareAndSwap(e.putSeq, 0):
		r.pendingParts++ // The sender will say when it has written.
	case err == nil:
		err = p.copier.Read(p.rank, r.remote, middle, r.buf[middle:end])
	}
	r.moved = end
	switch {
	case !h.pending(): // The btl gave up on the peer.
	case err != nil:
		e.sendCTS(r, 0)
	case end == len(r.buf):
		e.reading.pop()
		e.endPart(r)
	}
}

func (e *Engine) requestPut(r *request, start, end int) bool {
	p := r.peer
	if p.queue.len > 0 || end-start <= p.longestFrame/2 {
		return false
	}
	remote, ok := r.expose()
	if !ok {
		return false
	}
	e.putSeq++
	p.copier.Ticket(e.rank).Store(e.putSeq)
	payload := binary.LittleEndian.AppendUint64(p.putRequest[:0], r.id)
	payload = appendRemote(binary.LittleEndian.AppendUint64(payload, uint64(end)), remote)
	e.sendFrame(p, frame{header: header(kindPutRequest, uint64(start), r.partner, e.putSeq), payload: payload})
	return true
}

// onPutRequest writes part of a send into its receiver's buffer, unless it is too late.
func (e *Engine) onPutRequest(p *peer, h btl.Header, payload []byte) bool {
	r := e.lookup(h.B, sending, p)
	if r == nil || p.copier == nil || len(payload) != putRequestSize {
		return r != nil && e.sealing // A peer may thaw first, and then reads it all itself.
	}
	_, start := split(h)
	recv, end := binary.LittleEndian.Uint64(payload), binary.LittleEndian.Uint64(payload[8:])
	if start >= end || end > uint64(len(r.buf)) {
		return false
	}
	word, ticket, remote := p.copier.Ticket(p.rank), h.C, parseRemote(payload[16:])
	if word.Load() == ticket && p.copier.CanCopy(p.rank, remote) && word.CompareAndSwap(ticket, 0) {
		failed := uint64(0)
		if p.copier.Write(p.rank, remote, int(start), r.buf[start:end]) != nil {
			failed = 1
		}
		e.sendFrame(p, frame{header: header(kindPutDone, failed, recv, 0)})
	}
	return true
}

func (e *Engine) onPutDone(p *peer, h btl.Header, _ []byte) bool {
	r := e.lookup(h.B, receiving, p)
	_, failed := split(h)
	switch {
	case r == nil:
		return false
	case !r.direct: // The whole message is coming again in fragments.
	case failed != 0:
		e.sendCTS(r, 0)
	default:
		e.endPart(r)
	}
	return true
}

// endPart ends one of the things that a direct receive waits for.
func (e *Engine) endPart(r *request) {
	r.pendingParts--
	if r.pendingParts == 0 {
		e.finishDirect(r)
	}
}

// onFin ends a send whose receiver has copied the message.
func (e *Engine) onFin(p *peer, h btl.Header, _ []byte) bool {
	r := e.lookup(h.B, sending, p)
	if r == nil || r.state == committed {
		return false
	}
	r.Err = nil // Any cancellation came too late.
	e.complete(r, nil)
	return true
}

func (e *Engine) finishDirect(r *request) {
	e.endTrial(r)
	e.complete(r, nil)
	e.sendFrame(r.peer, frame{header: header(kindFin, 0, r.partner, 0)})
}
