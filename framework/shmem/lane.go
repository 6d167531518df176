package shmem

import (
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/internal/hw"
)

// A lane is a single-writer queue of slots beside a ring, like Open MPI's fast box. The
// writer needs no locked instruction, so it can start its next message while the last one's cache line
// is still in transit. A message that is too long for a slot, or for which the lane stays full, goes
// through the ring.
//
// Each writer's messages stay in order. A message in a lane is labelled with the number of messages
// that its writer has put in the ring, and the reader takes it only after it has taken that many.
// Before the reader takes a message from the ring, it checks that writer's lane for an earlier one.
//
// The reader never sleeps while a message is waiting, unless that message's writer will wake it:
//
//	writer: stamp the slot; if state is not unfenced, swap it, and wake the reader if it was sleeping
//	reader: swap in sleeping; if it was unfenced, fence the host; look at the lane
//
// TestLaneOrderModel and TestLaneSleepModel try every interleaving of these two protocols.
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
	fenced   = iota // The writer fences after each message.
	unfenced        // The writer does not fence, so the reader must fence the host before it sleeps.
	sleeping        // The reader sleeps, and the writer must wake it.
)

const (
	maxLanes  = 4
	laneSlots = 256
	laneSize  = int(unsafe.Sizeof(laneControl{})) + laneSlots*slotSize

	// laneAfter is how many short messages a writer sends through the ring before it takes a lane.
	laneAfter = 128
	// roomPolls should outlast the reading of an eighth of a lane, after which the reader releases room.
	roomPolls = 512
	// maxVainWaits bounds how many times a writer fills its lane between two waits for room.
	maxVainWaits = 32
	// A writer stops fencing once it has sent this many messages per writer on the host without the reader
	// sleeping. By then the saving outweighs the fence that the reader's next sleep forces on all writers.
	unfenceAfter = 256
)

// laneCount returns how many lanes a ring has. One of the writers is the reader itself, which needs none.
func laneCount(writers int) int { return min(max(writers-1, 0), maxLanes) }

func laneAt(mem []byte) (l lane, rest []byte) {
	l.laneControl = (*laneControl)(unsafe.Pointer(&mem[0]))
	l.queue, rest = queueAt(mem[unsafe.Sizeof(laneControl{}):], laneSlots, 0)
	return l, rest
}

// A Writer is one writer's end of a Ring, and is faster than Ring.Push. It is not for concurrent use.
type Writer struct {
	lane            // It is zero until the writer takes a lane.
	tail, knownHead cursor
	inRing          int    // It counts the messages that took the ring.
	streak          int    // It counts towards laneAfter, and then towards unfenceAfter.
	waitedAt        cursor // It is where the writer last waited for room in vain.
	vainWaits       uint32 // It counts such waits in a row.

	ring *Ring
	id   int
}

// Writer returns a writer's end of the ring. Each writer may have only one, and must not also call Ring.Push.
func (r *Ring) Writer(writer int) *Writer { return &Writer{ring: r, id: writer} }

// Push is like Ring.Push, but uses this writer's lane when it can.
func (w *Writer) Push(h Header, payload []byte) (pushed, wake bool) {
	tail := w.tail
	if len(payload) > inlineSize || !w.hasRoom() && !w.findRoom() {
		return w.pushToRing(h, payload)
	}
	s := w.slot(tail)
	if len(payload) == 8 { // The most common size is copied without a call.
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

// findRoom may wait a moment if the lane is full. The ring costs the reader more, so a stream that overflowed into it
// would fall further behind. But the reader may be doing something else, so each wait in vain makes the next rarer.
func (w *Writer) findRoom() bool {
	if w.laneControl == nil {
		return false
	}
	w.knownHead = cursor(w.head.Load())
	if w.hasRoom() || w.tail.slots()-w.waitedAt.slots() < w.vainWaits*laneSlots {
		return w.hasRoom()
	}
	for range roomPolls {
		hw.Pause()
		if w.knownHead = cursor(w.head.Load()); w.hasRoom() {
			w.vainWaits = 0
			return true
		}
	}
	w.waitedAt, w.vainWaits = w.tail, min(w.vainWaits+1, maxVainWaits)
	return false
}

// fence swaps the lane's state, which acts as a memory fence, and reports whether the reader was asleep.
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
	pushed, wake = w.ring.push(w.id, h, len(payload), payload, nil)
	if !pushed {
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

// Fill is Push for a payload of the given size, which fill writes in place if there is room.
func (w *Writer) Fill(h Header, size int, fill func(payload []byte)) (pushed, wake bool) {
	pushed, wake = w.ring.push(w.id, h, size, nil, fill)
	if pushed {
		w.inRing++
	}
	return pushed, wake
}

// takeLane takes the next free lane, if there is one. It records the writer's ID there before any
// message is sent, so that the reader knows whose lane it is.
func (w *Writer) takeLane() {
	for n := w.ring.taken.Load(); int(n) < len(w.ring.lanes); n = w.ring.taken.Load() {
		if w.ring.taken.CompareAndSwap(n, n+1) {
			w.lane = w.ring.lanes[n]
			w.writer.Store(uint64(w.id))
			return
		}
	}
}
