package shmem

import (
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/internal/hw"
)

// A queue is the memory of a ring or of a lane: slots, and a data area that only a ring has.
//
// A message takes one slot, which is one cache line. A short payload is stored in the slot, so that
// the message crosses between cores in a single transfer. A longer one goes in the data area, in the
// same order as the slots.
//
//	writer: reserve (move the tail), fill in, stamp the slot
//	reader: see the stamp, use the message, release in batches (move the head)
//
// A long payload is copied step bytes at a time, and its slot is stamped after the first step. The
// slot then counts the bytes written so far, so that the reader can copy out while the writer copies
// in.
//
// The unsafe casts in this package lay pointer-free structs over memory that the
// caller keeps mapped, and that is aligned as Plan.Reserve aligns it.
type queue struct {
	slots []slot // The lengths of slots and data are powers of two.
	data  []byte
}

const (
	inlineSize = 32
	step       = 8 << 10
	fieldMask  = 1<<24 - 1
	oneSlot    = 1 << 32
	claimAhead = 8 * oneSlot // A writer starts to fetch a slot this far ahead of its cursor.
	slotSize   = int(unsafe.Sizeof(slot{}))
)

// A Header is the fixed part of a message in a ring.
type Header struct{ A, B, C uint64 }

type slot struct {
	// The stamp is mark<<48 | label<<24 | the payload's size. In a ring the label is the writer.
	stamp  atomic.Uint64
	header Header
	inline [inlineSize]byte
}

// filled returns the count of payload bytes written so far. It overlays the inline bytes, which a long
// payload does not use.
func (s *slot) filled() *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&s.inline)) }

func labelOf(stamp uint64) int { return int(stamp >> 24 & fieldMask) }
func sizeOf(stamp uint64) int  { return int(stamp & fieldMask) }

// A cursor counts slots in its high half and data bytes in its low half, so
// that one compare-and-swap reserves both. Each half wraps around by itself.
type cursor uint64

func (c cursor) slots() uint32 { return uint32(c >> 32) }
func (c cursor) bytes() uint32 { return uint32(c) }

// mark returns the top bits of the stamp for the slot at c. They distinguish a new stamp from zeroed
// memory, and from the stamp that the slot had on the previous pass round the queue.
func (c cursor) mark() uint64 { return uint64(c>>32)&0x7fff | 0x8000 }

// queueAt returns the queue at the start of mem, and the rest of mem.
func queueAt(mem []byte, slots, capacity int) (queue, []byte) {
	data := mem[slots*slotSize:]
	return queue{unsafe.Slice((*slot)(unsafe.Pointer(&mem[0])), slots), data[:capacity:capacity]}, data[capacity:]
}

// slot returns the slot at c. Successive cursors visit the slots in the order of the triangular
// numbers. If they were adjacent, the reader's processor would prefetch the next few, and so take
// their cache lines from the writer just before it fills them.
func (q *queue) slot(c cursor) *slot {
	i := int(c.slots()) & (len(q.slots) - 1)
	return &q.slots[i*(i+1)>>1&(len(q.slots)-1)]
}

// place returns where in the data area a payload written at c starts, and the
// cursor after it. A payload never wraps; it skips to the start instead.
func (q *queue) place(c cursor, size int) (offset uint32, next cursor) {
	if size <= inlineSize {
		return 0, c + oneSlot
	}
	end, capacity := c.bytes(), uint32(len(q.data))
	offset = end & (capacity - 1)
	if offset+uint32(size) > capacity {
		end, offset = end+capacity-offset, 0
	}
	return offset, cursor(c.slots()+1)<<32 | cursor(end+uint32(size+63)&^63)
}

func (q *queue) fits(next, head cursor) bool {
	return next.slots()-head.slots() <= uint32(len(q.slots)) && next.bytes()-head.bytes() <= uint32(len(q.data))
}

// write fills in and stamps the slot at c. A long payload goes at offset, which comes from place.
func (q *queue) write(c cursor, offset uint32, label int, h Header, payload []byte) {
	s, stamp := q.slot(c), c.mark()<<48|uint64(label)<<24|uint64(len(payload))
	if len(payload) <= inlineSize {
		copy(s.inline[:], payload)
		s.header = h
		hw.Publish(&s.stamp, stamp)
	} else {
		place := q.data[offset:]
		done := hw.Copy(place, payload[:min(step, len(payload))])
		s.header = h
		hw.Publish(s.filled(), uint64(done))
		for hw.Publish(&s.stamp, stamp); done < len(payload); hw.Publish(s.filled(), uint64(done)) {
			done += hw.Copy(place[done:], payload[done:min(done+step, len(payload))])
		}
	}
	hw.Claim(&q.slot(c + claimAhead).stamp)
}

// fill is write for a payload that the function puts in place.
func (q *queue) fill(c cursor, offset uint32, label int, h Header, size int, fill func([]byte)) {
	s := q.slot(c)
	if size <= inlineSize {
		fill(s.inline[:size])
	} else {
		fill(q.data[offset:][:size])
		hw.Publish(s.filled(), uint64(size))
	}
	s.header = h
	hw.Publish(&s.stamp, c.mark()<<48|uint64(label)<<24|uint64(size))
}
