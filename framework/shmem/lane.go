package shmem

import (
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/internal/hw"
)

// A lane is a queue of slots beside a ring, with one writer. That writer needs no locked
// instruction, so it goes on to its next message while the last one's cache line is
// still on its way. What is too long for a slot, or finds the lane full, takes the ring.
//
// Order. A message in a lane is labelled with how many its writer has put in the ring.
// The reader takes it only when it has taken that many, and before it takes one from
// the ring it looks at that writer's lane. So each writer's messages stay in order.
//
// Sleep. The reader never sleeps on a message unless its writer will wake it:
//
//	writer: stamp the slot; if state is not unfenced, swap it, and wake the reader if it was sleeping
//	reader: swap in sleeping; if it was unfenced, fence the host; look at the lane
//
// TestLaneOrderModel and TestLaneSleepModel try every interleaving of each.
type lane struct {
	*laneControl
	queue
}

type laneControl struct {
	state  atomic.Uint64
	writer atomic.Uint64
	_      [Alignment - 16]byte
	head   atomic.Uint64
	_      [Alignment - 8]byte
}

// These are the states of a lane.
const (
	fenced = iota
	unfenced
	sleeping
)

const (
	maxLanes  = 4
	laneSlots = 256
	laneSize  = int(unsafe.Sizeof(laneControl{})) + laneSlots*slotSize

	// laneAfter is how many short messages show that a writer is busy.
	laneAfter = 128
	// A writer drops its fence after this many messages for each writer on the host, with no
	// sleep between them. That pays for the fence which the next sleep makes all of them execute.
	unfenceAfter = 256
)

// laneCount leaves out one of the writers, which is the reader itself.
func laneCount(writers int) int { return min(max(writers-1, 0), maxLanes) }

func laneAt(mem []byte) (l lane, rest []byte) {
	l.laneControl = (*laneControl)(unsafe.Pointer(&mem[0]))
	l.queue, rest = queueAt(mem[unsafe.Sizeof(laneControl{}):], laneSlots, 0)
	return l, rest
}

// A Writer is one writer's end of a Ring, and is faster than Ring.Push. It is not for concurrent use.
type Writer struct {
	lane            // It is zero until the writer has one.
	tail, knownHead cursor
	inRing          int // It counts the messages that took the ring.
	streak          int // It counts towards laneAfter, and then towards unfenceAfter.

	ring *Ring
	id   int
}

// Writer returns the end of a writer, which must have only one, and must not also call Ring.Push.
func (r *Ring) Writer(writer int) *Writer { return &Writer{ring: r, id: writer} }

// Push is Ring.Push for this writer.
func (w *Writer) Push(h Header, payload []byte) (pushed, wake bool) {
	tail := w.tail
	if len(payload) > inlineSize || !w.hasRoom() && !w.findRoom() {
		return w.pushToRing(h, payload)
	}
	s := w.slot(tail)
	if len(payload) == 8 { // This commonest of sizes is spared a call.
		*(*[8]byte)(s.inline[:]) = [8]byte(payload)
	} else if len(payload) > 0 {
		copy(s.inline[:], payload)
	}
	s.header.A, s.header.B, s.header.C = h.A, h.B, h.C
	hw.Publish(&s.stamp, tail.mark()<<48|uint64(w.inRing&fieldMask)<<24|uint64(len(payload)))
	w.tail += oneSlot
	hw.Claim(&w.slot(tail + claimAhead).stamp)
	return true, w.state.Load() != unfenced && w.fence()
}

func (w *Writer) hasRoom() bool { return w.tail.slots()-w.knownHead.slots() < uint32(len(w.slots)) }

func (w *Writer) findRoom() bool {
	if w.laneControl != nil {
		w.knownHead = cursor(w.head.Load())
	}
	return w.hasRoom()
}

// fence reports whether the reader sleeps.
func (w *Writer) fence() (wake bool) {
	state := uint64(fenced)
	w.streak++
	if w.streak > unfenceAfter*w.ring.writers && w.ring.canFence.Load() && hw.Fenceable() {
		state = unfenced
	}
	if w.state.Swap(state) != sleeping {
		return false
	}
	w.streak = 0
	w.state.CompareAndSwap(unfenced, fenced)
	return true
}

func (w *Writer) pushToRing(h Header, payload []byte) (pushed, wake bool) {
	if pushed, wake = w.ring.Push(w.id, h, payload); !pushed {
		return false, false
	}
	w.inRing++
	if w.laneControl == nil && len(payload) <= inlineSize {
		w.streak++
		if w.streak == laneAfter {
			w.takeLane()
		}
	}
	return true, wake
}

// takeLane takes the next lane, if one is left. The reader learns whose it is before its first message.
func (w *Writer) takeLane() {
	for n := w.ring.taken.Load(); int(n) < len(w.ring.lanes); n = w.ring.taken.Load() {
		if w.ring.taken.CompareAndSwap(n, n+1) {
			w.lane = w.ring.lanes[n]
			w.writer.Store(uint64(w.id))
			return
		}
	}
}
