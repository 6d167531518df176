package stream

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/mca/mca/framework/btl"
)

const (
	headerSize = 24
	prefixSize = lengthSize + headerSize
	batchLimit = 32 << 10
	// joinLimit is the longest payload that is cheaper to copy behind its prefix than to write from where it is.
	joinLimit = 1 << 10
	// readAhead is how many bytes are read before the next header is known. Any part of a long payload
	// among them has to be copied to its receive buffer.
	readAhead = 8 << 10
)

var errClosed = errors.New("it closed the connection")

// A wire moves btl frames over a socket that never blocks. Both directions
// resume where the kernel cut them short.
type wire struct {
	socket  *socket
	peer    int
	blocked bool // The last write found no room.
	lost    bool

	out     []byte // It holds the batched frames, and then the prefix of the frame being sent.
	staged  bool   // It is set once that prefix is in out.
	written int    // It counts the bytes written, from out and the payload together.

	in      []byte // It holds bytes that have been read but not yet delivered.
	header  btl.Header
	landing []byte // It is the receive buffer for header's payload, if that is read directly into one.
	landed  int
}

func newWire(s *socket, peer int) *wire {
	return &wire{socket: s, peer: peer, in: make([]byte, 0, readAhead)}
}

func appendPrefix(b []byte, h btl.Header, size int) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(headerSize+size))
	b = binary.LittleEndian.AppendUint64(b, h.A)
	b = binary.LittleEndian.AppendUint64(b, h.B)
	return binary.LittleEndian.AppendUint64(b, h.C)
}

func parsePrefix(b []byte) (h btl.Header, size int, err error) {
	if size, err = frameLength(b); err == nil && size < headerSize {
		err = errors.New("a frame is shorter than its header")
	}
	b = b[lengthSize:]
	h = btl.Header{
		A: binary.LittleEndian.Uint64(b), B: binary.LittleEndian.Uint64(b[8:]), C: binary.LittleEndian.Uint64(b[16:]),
	}
	return h, size - headerSize, err
}

func (w *wire) batch(h btl.Header, payload []byte) bool {
	if w.staged || len(w.out)+len(payload) > batchLimit {
		return false
	}
	w.out = append(appendPrefix(w.out, h, len(payload)), payload...)
	return true
}

func (w *wire) send(h btl.Header, payload []byte) (bool, error) {
	size := len(payload)
	var joined []byte
	if size <= joinLimit {
		joined, payload = payload, nil
	}
	if !w.staged {
		w.out, w.staged = append(appendPrefix(w.out, h, size), joined...), true
	}
	fromOut := min(w.written, len(w.out))
	n, err := w.socket.write(w.out[fromOut:], payload[w.written-fromOut:])
	w.written += n
	if w.written < len(w.out)+len(payload) {
		return false, err
	}
	w.out, w.staged, w.written = w.out[:0], false, 0
	return true, nil
}

func (w *wire) receive(sink btl.Sink) (progress bool, err error) {
	rest := w.landing[w.landed:]
	room := w.in[len(w.in):cap(w.in)]
	if w.landing != nil {
		room = room[:prefixSize] // Another long payload is likely to follow, so only its prefix is read ahead.
	}
	n, err := w.socket.read(rest, room)
	if n == 0 {
		return false, err
	}
	if w.landing != nil {
		if n < len(rest) {
			w.landed += n
			return true, nil
		}
		payload := w.landing
		n, w.landing, w.landed = n-len(rest), nil, 0
		sink.Deliver(w.peer, w.header, payload)
	}
	w.in = w.in[:len(w.in)+n]
	return true, w.deliver(sink)
}

// deliver hands over the whole frames in w.in, and prepares for the rest of a partial one.
func (w *wire) deliver(sink btl.Sink) error {
	data, need := w.in, 0
	for len(data) >= prefixSize {
		h, size, err := parsePrefix(data)
		if err != nil {
			return err
		}
		body := data[prefixSize:]
		if len(body) < size {
			w.landing = sink.Landing(w.peer, h, size)
			if w.landing != nil {
				w.header, w.landed, data = h, copy(w.landing, body), nil
			} else {
				// The buffer grows with the bytes that arrive, not with the size that the frame claims.
				need = min(prefixSize+size, 2*len(data))
			}
			break
		}
		sink.Deliver(w.peer, h, body[:size])
		data = body[size:]
	}
	if len(data) < len(w.in) {
		w.in = w.in[:copy(w.in, data)]
	}
	w.in = slices.Grow(w.in, max(0, need-len(w.in)))
	return nil
}
