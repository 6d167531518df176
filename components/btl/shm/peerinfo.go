package shm

import (
	"crypto/rand"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"
)

// A card is what a rank writes about itself in the segment, before any frame is sent.
type card struct {
	bell bellName
	// A peer that reads secret at tokenAt in process pid knows that it can read
	// this rank, and not some other process that has the number in its namespace.
	pid     int64
	tokenAt uint64
	secret  [16]byte

	ticket atomic.Uint64 // see btl.Copier
}

const cardSize = int(unsafe.Sizeof(card{}))

// cardAt lays a card, which has no pointers, over an aligned region of cardSize bytes.
func cardAt(region []byte) *card { return (*card)(unsafe.Pointer(&region[:cardSize][0])) }

// addressOf is good for as long as the buffer is pinned.
func addressOf(buf []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&buf[0]))) }

type token struct {
	secret [16]byte
	pinner runtime.Pinner
}

// openToPeers lets the host's other ranks read this one's memory.
func (m *module) openToPeers(c *card) {
	if m.mode == modeRing {
		return
	}
	m.token = new(token)
	m.token.pinner.Pin(m.token)
	rand.Read(m.token.secret[:])
	c.pid, c.tokenAt, c.secret = int64(os.Getpid()), addressOf(m.token.secret[:]), m.token.secret
	if allowPtrace.Get(m.settings.Params) && m.host.Launcher > 0 {
		admitTracer(m.host.Launcher)
	}
}
