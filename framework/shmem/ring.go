package shmem

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/internal/hw"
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
// A long payload is stamped after its first step, and the slot then counts the
// bytes that are there, so that the reader can copy out while the writer copies in.
//
// The unsafe casts below lay pointer-free structs over memory that the caller
// keeps mapped, and that is aligned as Plan.Reserve aligns it.

const (
	slotCount  = 1024
	inlineSize = 32
	step       = 8 << 10
	fieldMask  = 1<<24 - 1
)

// A Header is the fixed part of a message in a ring.
type Header struct{ A, B, C uint64 }

type slot struct {
	stamp  atomic.Uint64 // lap<<48 | writer<<24 | payload size
	header Header
	inline [inlineSize]byte
}

// filled is the use of the inline bytes when the payload is elsewhere.
func (s *slot) filled() *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&s.inline)) }

// A cursor counts slots in its high half and data bytes in its low half, so
// that one compare-and-swap reserves both. Each half wraps around by itself.
type cursor uint64

// asleep is a spare bit of the tail, which the reader sets. So the one locked
// instruction that reserves a slot also tells its writer whether to wake the reader.
const asleep = 1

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
}

// A Ring is a process's view of a ring, through which it may write.
type Ring struct {
	// Alone promises that no other view writes. A message then need not wait for its reservation.
	Alone bool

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

// Push adds a message, or reports that there is no room for it. If the reader
// is asleep it tells one writer so, and that writer must wake it.
func (r *Ring) Push(writer int, h Header, payload []byte) (pushed, wake bool) {
	for {
		word := r.tail.Load()
		tail := cursor(word &^ asleep)
		offset, next := r.place(tail, len(payload))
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
		s, stamp := &r.slots[tail.slots()%slotCount], tail.lap()<<48|uint64(writer)<<24|uint64(len(payload))
		if len(payload) > inlineSize {
			r.pushLong(s, stamp, h, r.data[offset:], payload)
		} else {
			copy(s.inline[:], payload)
			s.header = h
			hw.Publish(&s.stamp, stamp)
		}
		if r.Alone {
			word = r.tail.Swap(uint64(next))
		}
		hw.Claim(&r.slots[(tail.slots()+8)%slotCount].stamp)
		return true, word&asleep != 0
	}
}

func (r *Ring) pushLong(s *slot, stamp uint64, h Header, place, payload []byte) {
	done := hw.Copy(place, payload[:min(step, len(payload))])
	s.header = h
	hw.Publish(s.filled(), uint64(done))
	for hw.Publish(&s.stamp, stamp); done < len(payload); hw.Publish(s.filled(), uint64(done)) {
		done += hw.Copy(place[done:], payload[done:min(done+step, len(payload))])
	}
}

// AwaitRoom asks the reader to wake writer when it frees space. It then looks
// once more, and returns false if a payload of that size fits already.
func (r *Ring) AwaitRoom(writer, size int) bool {
	r.waiters[writer/64].Or(1 << (writer % 64))
	r.wanted.Store(1)
	head := cursor(r.head.Load()) // before the tail, which it must not overtake
	_, next := r.place(cursor(r.tail.Load()&^asleep), size)
	return !r.fits(next, head)
}

// A Reader is the one reading end of a Ring.
type Reader struct {
	ring     Ring
	wake     func(writer int)
	next     cursor // of the next message to read
	after    cursor // the one that Peek has seen
	released cursor
	batch    cursor // the bits that change when a cursor enters another eighth of the ring
}

// Reader returns the ring's reader, which calls wake for a writer that awaits room.
func (r *Ring) Reader(wake func(writer int)) *Reader {
	return &Reader{ring: *r, wake: wake, batch: ^cursor((slotCount/8-1)<<32 | uint64(len(r.data)/8-1))}
}

// Ready reports whether a message is waiting.
func (r *Reader) Ready() bool {
	return r.ring.slots[r.next.slots()%slotCount].stamp.Load()>>48 == r.next.lap()
}

// Peek returns the message that Ready saw, and how much of its payload has been
// written so far. The payload is valid until Release.
func (r *Reader) Peek() (writer int, h Header, payload []byte, filled int) {
	s := &r.ring.slots[r.next.slots()%slotCount]
	stamp := s.stamp.Load()
	size := int(stamp & fieldMask)
	var offset uint32
	offset, r.after = r.ring.place(r.next, size)
	if writer = int(stamp >> 24 & fieldMask); size <= inlineSize {
		return writer, s.header, s.inline[:size], size
	}
	return writer, s.header, r.ring.data[offset:][:size], int(s.filled().Load())
}

// Expect polls for a while. If the next message is whole, is from writer, has
// header h and fits, it moves the payload to buf and releases the message.
func (r *Reader) Expect(writer int, h Header, buf []byte, polls int) (size int, ok bool) {
	s, lap := &r.ring.slots[r.next.slots()%slotCount], r.next.lap()
	stamp := s.stamp.Load()
	// Where a short payload will be is known, so it can cross between the cores beside its slot.
	likely := r.ring.data[r.next.bytes()&uint32(len(r.ring.data)-1):]
	for likely = likely[:min(len(likely), len(buf), 256)]; stamp>>48 != lap && polls > 0; polls-- {
		hw.Pause()
		if stamp = s.stamp.Load(); len(buf) > inlineSize {
			hw.Touch(likely)
		}
	}
	size = int(stamp & fieldMask)
	if stamp>>24 != lap<<24|uint64(writer) || s.header != h || size > min(len(buf), step) {
		return 0, false
	}
	var offset uint32
	if offset, r.after = r.ring.place(r.next, size); size <= inlineSize {
		copy(buf, s.inline[:size])
	} else {
		hw.Copy(buf, r.ring.data[offset:][:size])
	}
	r.Release()
	return size, true
}

// Release ends the use of a message that Peek has seen whole. Space goes back to the
// writers an eighth of the ring at a time, which is too little to block any payload.
func (r *Reader) Release() {
	r.next = r.after
	if (r.next^r.released)&r.batch != 0 {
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

// Sleep tells the writers to wake the reader, or returns false if a message is waiting or being written.
func (r *Reader) Sleep() bool {
	return r.ring.tail.Or(asleep)&^asleep == uint64(r.next)
}
