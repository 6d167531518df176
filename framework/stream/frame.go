package stream

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// After the handshake a link carries frames: a 32-bit little-endian length,
// then that many bytes.

// MaxFrame is the longest frame that a link carries.
const MaxFrame = 64 << 20

const lengthSize = 4

func frameLength(prefix []byte) (int, error) {
	n := binary.LittleEndian.Uint32(prefix)
	if n > MaxFrame {
		return 0, fmt.Errorf("a frame of %d bytes is over the limit of %d", n, MaxFrame)
	}
	return int(n), nil
}

// WriteFrame writes body, which is at most MaxFrame bytes, as one frame.
func WriteFrame(w io.Writer, body []byte) error {
	parts := net.Buffers{binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body}
	_, err := parts.WriteTo(w)
	return err
}

// ReadFrame reads one frame. Its memory grows with the bytes that arrive, not
// with the length that the frame claims.
func ReadFrame(r io.Reader) ([]byte, error) {
	var prefix [lengthSize]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	n, err := frameLength(prefix[:])
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(r, int64(n)))
	if err == nil && len(body) < n {
		err = io.ErrUnexpectedEOF
	}
	return body, err
}
