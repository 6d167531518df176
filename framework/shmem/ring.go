package shmem

import (
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/internal/hw"
)

// A ring is a queue of messages in shared memory, with many writers and one
// reader. One ring per reader, rather than one per pair, keeps both memory and
// the cost of a poll independent of the number of idle writers. The first few
// writers that turn out to be busy each get a lane beside it; see lane.go.

const ringSlots = 1024

// claimLimit is the longest copied payload whose lines are worth fetching ahead. Once a string move has got going,
// it overwrites whole lines without reading them. A payload that is filled in place has no such move.
const claimLimit = 1 << 10

// asleep is a spare bit of the tail, which the reader sets before it sleeps. The one locked
// instruction that reserves a slot thus also tells the writer whether to wake the reader.
const asleep = 1

// control holds a ring's shared counters. Words that different cores write are on different cache lines.
type control struct {
	tail      atomic.Uint64
	knownHead atomic.Uint64 // Writers use this copy of head to avoid the reader's cache line.
	_         [Alignment - 16]byte
	head      atomic.Uint64
	wanted    atomic.Uint32 // It is set when some writer sleeps until there is room.
	_         [Alignment - 12]byte
	taken     atomic.Uint32 // It counts the lanes that have a writer.
	canFence  atomic.Bool   // The reader can call hw.FenceHost.
	_         [Alignment - 8]byte
}

// A Ring is a process's view of a ring, through which it may write.
type Ring struct {
	// Alone promises that no other view writes to the ring. A message can then be written before its slot is reserved.
	Alone bool

	*control
	queue
	lanes   []lane
	writers int
	waiters []atomic.Uint64 // It has a bit for each writer that sleeps until there is room.
}

// RingSize returns the bytes needed by a ring with a data area of capacity
// bytes, a power of two. No payload may exceed a quarter of the capacity.
func RingSize(capacity, writers int) int {
	return int(unsafe.Sizeof(control{})) + ringSlots*slotSize + alignUp(capacity) +
		laneCount(writers)*laneSize + alignUp((writers+63)/64*8)
}

// RingAt returns the ring in mem, which has RingSize bytes. Zeroed memory is an empty ring.
func RingAt(mem []byte, capacity, writers int) *Ring {
	_ = mem[RingSize(capacity, writers)-1]
	r := &Ring{control: (*control)(unsafe.Pointer(&mem[0])), writers: writers, lanes: make([]lane, laneCount(writers))}
	mem = mem[unsafe.Sizeof(control{}):]
	for i := range r.lanes {
		r.lanes[i], mem = laneAt(mem)
	}
	r.queue, mem = queueAt(mem, ringSlots, capacity)
	r.waiters = unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&mem[0])), (writers+63)/64)
	return r
}

// Push adds a message, or reports that there is no room for it. If the reader is asleep, Push returns
// wake to exactly one writer, which must wake it.
func (r *Ring) Push(writer int, h Header, payload []byte) (pushed, wake bool) {
	return r.push(writer, h, len(payload), payload, nil)
}

// push is Push for a payload that is either given, or written in place by fill.
func (r *Ring) push(writer int, h Header, size int, payload []byte, fill func([]byte)) (pushed, wake bool) {
	for {
		word := r.tail.Load()
		tail := cursor(word &^ asleep)
		offset, next := r.place(tail, size)
		if !r.fits(next, cursor(r.knownHead.Load())) {
			head := r.head.Load()
			if !r.fits(next, cursor(head)) {
				return false, false
			}
			r.knownHead.Store(head)
		}
		if !r.Alone && !r.tail.CompareAndSwap(word, uint64(next)) {
			continue
		}
		if fill == nil {
			r.write(tail, offset, writer, h, payload)
		} else {
			r.fill(tail, offset, writer, h, size, fill)
		}
		if r.Alone {
			word = r.tail.Swap(uint64(next))
		}
		if size > inlineSize && (size <= claimLimit || fill != nil) {
			// The next payload is likely to be as long, so its lines are fetched now, unless the reader may need them.
			if offset, after := r.place(next, size); r.fits(after, cursor(r.knownHead.Load())) {
				hw.ClaimAll(r.data[offset:][:size])
			}
		}
		return true, word&asleep != 0
	}
}

// AwaitRoom asks the reader to wake writer when it frees space. It then looks
// once more, and returns false if a payload of that size fits already.
func (r *Ring) AwaitRoom(writer, size int) bool {
	r.waiters[writer/64].Or(1 << (writer % 64))
	r.wanted.Store(1)
	head := cursor(r.head.Load()) // It is read before the tail, which it must not overtake.
	_, next := r.place(cursor(r.tail.Load()&^asleep), size)
	return !r.fits(next, head)
}
