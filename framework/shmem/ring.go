package shmem

import (
	"math/bits"
	"sync/atomic"
	"unsafe"
)

// A ring is a queue of messages in shared memory, with many writers and one
// reader. One ring per reader, rather than one per pair, keeps both memory and
// the cost of a poll independent of the number of idle writers.
//
// A message takes one slot, which is one cache line. A short payload rides in
// the slot, so that the message crosses between cores in a single transfer. A
// longer one goes in the data area, in the same order as the slots.
//
//	writer: reserve (move tail), fill in, stamp the slot
//	reader: see the stamp, use the message, release in batches (move head)
//
// The unsafe casts below lay pointer-free structs over memory that the caller
// keeps mapped, and that is aligned as Plan.Reserve aligns it.

const (
	slotCount  = 1024
	inlineSize = 32
	fieldMask  = 1<<24 - 1
)

// A Header is the fixed part of a message in a ring.
type Header struct{ A, B, C uint64 }

type slot struct {
	stamp  atomic.Uint64 // lap<<48 | writer<<24 | payload size
	header Header
	inline [inlineSize]byte
}

// A cursor counts slots in its high half and data bytes in its low half, so
// that one compare-and-swap reserves both. Each half wraps around by itself.
type cursor uint64

func (c cursor) slots() uint32 { return uint32(c >> 32) }
func (c cursor) bytes() uint32 { return uint32(c) }

// lap tells a slot's stamp from the one it had on the previous time around.
func (c cursor) lap() uint64 { return uint64(uint16(c.slots()/slotCount + 1)) }

// control keeps apart the words that different cores write.
type control struct {
	tail      atomic.Uint64
	knownHead atomic.Uint64 // the writers' copy of head, which spares the reader's line
	_         [Alignment - 16]byte
	head      atomic.Uint64
	wanted    atomic.Uint32 // some writer sleeps until there is room
	_         [Alignment - 12]byte
	asleep    atomic.Uint32
	_         [Alignment - 4]byte
}

// A Ring is a process's view of a ring, through which it may write.
type Ring struct {
	*control
	slots   *[slotCount]slot
	data    []byte
	waiters []atomic.Uint64 // a bit for each writer that sleeps until there is room
}

// RingSize returns the bytes needed by a ring with a data area of capacity
// bytes, a power of two. No payload may exceed a quarter of the capacity.
func RingSize(capacity, writers int) int {
	return int(unsafe.Sizeof(control{})+unsafe.Sizeof([slotCount]slot{})) + capacity + alignUp((writers+63)/64*8)
}

// RingAt returns the ring in mem, which has RingSize bytes. Zeroed memory is an empty ring.
func RingAt(mem []byte, capacity, writers int) *Ring {
	_ = mem[RingSize(capacity, writers)-1]
	slots := mem[unsafe.Sizeof(control{}):]
	data := slots[unsafe.Sizeof([slotCount]slot{}):]
	return &Ring{
		control: (*control)(unsafe.Pointer(&mem[0])),
		slots:   (*[slotCount]slot)(unsafe.Pointer(&slots[0])),
		data:    data[:capacity:capacity],
		waiters: unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&data[capacity])), (writers+63)/64),
	}
}

// place returns where in the data area a payload written at c starts, and the
// cursor after it. A payload never wraps; it skips to the start instead.
func (r *Ring) place(c cursor, size int) (offset uint32, next cursor) {
	end := c.bytes()
	if size > inlineSize {
		capacity := uint32(len(r.data))
		if offset = end & (capacity - 1); offset+uint32(size) > capacity {
			end, offset = end+capacity-offset, 0
		}
		end += uint32(size+63) &^ 63
	}
	return offset, cursor(c.slots()+1)<<32 | cursor(end)
}

func (r *Ring) fits(next, head cursor) bool {
	return next.slots()-head.slots() <= slotCount && next.bytes()-head.bytes() <= uint32(len(r.data))
}

// Push adds a message, or reports that there is no room for it.
func (r *Ring) Push(writer int, h Header, payload []byte) bool {
	for {
		tail := cursor(r.tail.Load())
		offset, next := r.place(tail, len(payload))
		if !r.fits(next, cursor(r.knownHead.Load())) {
			head := r.head.Load()
			if !r.fits(next, cursor(head)) {
				return false
			}
			r.knownHead.Store(head)
		}
		if !r.tail.CompareAndSwap(uint64(tail), uint64(next)) {
			continue
		}
		s := &r.slots[tail.slots()%slotCount]
		if len(payload) > inlineSize {
			copy(r.data[offset:], payload)
		} else {
			copy(s.inline[:], payload)
		}
		s.header = h
		seal(s, tail.lap()<<48|uint64(writer)<<24|uint64(len(payload)), &r.slots[(tail.slots()+8)%slotCount])
		return true
	}
}

// MustWake is called after a Push. It returns true to one writer if the reader
// is asleep, and that writer must wake it.
func (r *Ring) MustWake() bool {
	return r.asleep.Load() != 0 && r.asleep.Swap(0) != 0
}

// AwaitRoom asks the reader to wake writer when it frees space. It then looks
// once more, and returns false if a payload of that size fits already.
func (r *Ring) AwaitRoom(writer, size int) bool {
	r.waiters[writer/64].Or(1 << (writer % 64))
	r.wanted.Store(1)
	head := cursor(r.head.Load()) // before the tail, which it must not overtake
	_, next := r.place(cursor(r.tail.Load()), size)
	return !r.fits(next, head)
}

// A Reader is the one reading end of a Ring.
type Reader struct {
	ring     Ring
	wake     func(writer int)
	next     cursor // of the next message to read
	released cursor
}

// Reader returns the ring's reader, which calls wake for a writer that awaits room.
func (r *Ring) Reader(wake func(writer int)) *Reader { return &Reader{ring: *r, wake: wake} }

// Ready reports whether a message is waiting.
func (r *Reader) Ready() bool {
	return r.ring.slots[r.next.slots()%slotCount].stamp.Load()>>48 == r.next.lap()
}

// Take returns the message that Ready saw. The payload is valid until Release.
func (r *Reader) Take() (writer int, h Header, payload []byte) {
	s := &r.ring.slots[r.next.slots()%slotCount]
	stamp := s.stamp.Load()
	size := int(stamp & fieldMask)
	var offset uint32
	offset, r.next = r.ring.place(r.next, size)
	if size > inlineSize {
		payload = r.ring.data[offset:][:size]
	} else {
		payload = s.inline[:size]
	}
	return int(stamp >> 24 & fieldMask), s.header, payload
}

// Release gives the space of the messages taken back to the writers, an eighth
// of the ring at a time. What it holds back is too little to block any payload.
func (r *Reader) Release() {
	if r.next.slots()-r.released.slots() >= slotCount/8 || r.next.bytes()-r.released.bytes() >= uint32(len(r.ring.data)/8) {
		r.publish()
	}
}

func (r *Reader) publish() {
	r.released = r.next
	r.ring.head.Store(uint64(r.next))
	if r.ring.wanted.Load() == 0 {
		return
	}
	r.ring.wanted.Store(0)
	for i := range r.ring.waiters {
		for set := r.ring.waiters[i].Swap(0); set != 0; set &= set - 1 {
			r.wake(i*64 + bits.TrailingZeros64(set))
		}
	}
}

// Sleep tells the writers to wake the reader. It then looks once more, and
// returns false if a message is waiting already.
func (r *Reader) Sleep() bool {
	r.ring.asleep.Store(1)
	return !r.Ready()
}
