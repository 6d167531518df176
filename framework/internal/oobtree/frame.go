package oobtree

import (
	"encoding/binary"
	"errors"
)

// A frame is a kind, the origin and destination as 32-bit numbers, the tag's
// length in one byte, the tag, and the data. Who is at the other end of a link
// was settled by the handshake.
type frame struct {
	kind kind
	dest int
	Message
}

type kind byte

const (
	kindData      kind = iota + 1
	kindPing           // It is routed like data, and answered with a message of the same tag.
	kindHeartbeat      // It tells a neighbour that this rank is alive.
	kindGoodbye        // It tells a neighbour that the link is about to close on purpose.
)

const (
	fixedSize = 10
	maxTag    = 255
)

func (f frame) encode() []byte {
	b := append(make([]byte, 0, fixedSize+len(f.Tag)+len(f.Data)), byte(f.kind))
	b = binary.LittleEndian.AppendUint32(b, uint32(f.Origin))
	b = binary.LittleEndian.AppendUint32(b, uint32(f.dest))
	b = append(append(b, byte(len(f.Tag))), f.Tag...)
	return append(b, f.Data...)
}

func decodeFrame(b []byte) (frame, error) {
	if len(b) < fixedSize || len(b) < fixedSize+int(b[9]) || kind(b[0]) < kindData || kind(b[0]) > kindGoodbye {
		return frame{}, errors.New("malformed oob frame")
	}
	data := fixedSize + int(b[9])
	return frame{
		kind: kind(b[0]),
		dest: int(int32(binary.LittleEndian.Uint32(b[5:]))),
		Message: Message{
			Origin: int(int32(binary.LittleEndian.Uint32(b[1:]))),
			Tag:    string(b[fixedSize:data]),
			Data:   b[data:],
		},
	}, nil
}
