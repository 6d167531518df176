package shm

import (
	"crypto/rand"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"
)

// A peerInfo is what a rank writes about itself in the segment, before any frame is sent.
type peerInfo struct {
	doorbell doorbellName
	// A peer reads the address tokenAt in process pid and compares it with secret. A match shows that it
	// can read this rank's memory, and that pid is not some other process in the peer's pid namespace.
	pid     int64
	tokenAt uint64
	secret  [16]byte

	putSeq atomic.Uint64 // It is the word that btl.Copier's Ticket returns.
}

const peerInfoSize = int(unsafe.Sizeof(peerInfo{}))

// peerInfoAt overlays a peerInfo on an aligned region of peerInfoSize bytes. That is safe because the
// struct has no pointers.
func peerInfoAt(region []byte) *peerInfo {
	return (*peerInfo)(unsafe.Pointer(&region[:peerInfoSize][0]))
}

// addressOf returns the address of buf, which is valid for as long as buf is pinned.
func addressOf(buf []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&buf[0]))) }

// A token is a pinned secret, which peers read to test their access to this rank's memory.
type token struct {
	secret [16]byte
	pinner runtime.Pinner
}

// allowPeerAccess lets the host's other ranks read this one's memory.
func (m *module) allowPeerAccess(c *peerInfo) {
	if m.mode == modeRing {
		return
	}
	m.token = new(token)
	m.token.pinner.Pin(m.token)
	rand.Read(m.token.secret[:])
	c.pid, c.tokenAt, c.secret = int64(os.Getpid()), addressOf(m.token.secret[:]), m.token.secret
	if allowPtrace.Get(m.settings.Params) && m.host.Launcher > 0 {
		allowTracer(m.host.Launcher)
	}
}
