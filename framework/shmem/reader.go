package shmem

import (
	"math/bits"
	"sync/atomic"

	"github.com/mca/mca/framework/internal/hw"
)

// A Reader is the one reading end of a Ring.
type Reader struct {
	ring    Ring
	wake    func(writer int)
	shared  source
	lanes   []source
	writers []writerState
	turn    int // The next search starts at this lane, or at the ring if there is no such lane.

	// Ready chooses the message, which stays chosen until Release.
	chosen *source
	writer int
	stamp  uint64
}

type writerState struct {
	fromRing uint64  // It counts the messages taken from the ring, and wraps as a label does.
	lane     *source // It is nil until a message has come through the writer's lane.
}

// A source is the reader's place in the ring or in one lane.
type source struct {
	queue
	slot     *slot // The next message will be here.
	next     cursor
	released cursor
	streak   int    // So many calls of Expect in a row found a message without waiting.
	batch    cursor // These bits change when a cursor enters another eighth of the queue.
	head     *atomic.Uint64
	lane     *laneControl // It is nil for the ring.
}

const (
	streamAfter = 12             // A longer streak is seldom an accident of timing.
	readAhead   = claimAhead / 2 // A reader that is behind a stream starts to fetch a slot this far ahead.
)

func newSource(q queue, head *atomic.Uint64, l *laneControl) source {
	batch := ^cursor((len(q.slots)/8-1)<<32 | max(len(q.data)/8-1, 0))
	return source{queue: q, slot: &q.slots[0], batch: batch, head: head, lane: l}
}

func (s *source) stamped() bool { return s.slot.stamp.Load()>>48 == s.next.mark() }

// advance moves on to the next message, and reports whether it is time to give space back to the
// writers. Space is given back an eighth of a queue at a time, which never holds back enough to block
// a payload.
func (s *source) advance(next cursor) bool {
	s.next, s.slot = next, s.queue.slot(next)
	return (next^s.released)&s.batch != 0
}

// Reader returns the ring's reader, which calls wake for a writer that awaits room.
func (r *Ring) Reader(wake func(writer int)) *Reader {
	reader := &Reader{ring: *r, wake: wake, shared: newSource(r.queue, &r.head, nil)}
	reader.writers = make([]writerState, r.writers)
	for _, l := range r.lanes {
		reader.lanes = append(reader.lanes, newSource(l.queue, &l.head, l.laneControl))
	}
	r.canFence.Store(hw.CanFenceHost())
	return reader
}

// Ready reports whether a message is waiting.
func (r *Reader) Ready() bool {
	if r.chosen != nil {
		return true
	}
	lanes := r.lanes[:r.ring.taken.Load()]
	for i := r.turn; i < len(lanes); i++ {
		if lanes[i].stamped() && r.chooseInLane(&lanes[i]) {
			r.turn = i + 1
			return true
		}
	}
	if r.shared.stamped() {
		r.chooseInRing()
		r.turn = 0
		return true
	}
	for i := range min(r.turn, len(lanes)) {
		if lanes[i].stamped() && r.chooseInLane(&lanes[i]) {
			r.turn = i + 1
			return true
		}
	}
	return false
}

// chooseInLane picks a lane's stamped message, unless its writer has an earlier message in the ring.
func (r *Reader) chooseInLane(s *source) bool {
	stamp, writer := s.slot.stamp.Load(), int(s.lane.writer.Load())
	w := &r.writers[writer]
	if uint64(labelOf(stamp)) != w.fromRing {
		return false
	}
	w.lane, r.chosen, r.writer, r.stamp = s, s, writer, stamp
	return true
}

// chooseInRing picks the ring's stamped message, or an earlier one in its writer's lane.
func (r *Reader) chooseInRing() {
	stamp := r.shared.slot.stamp.Load()
	writer := labelOf(stamp)
	for i := range r.ring.taken.Load() {
		if l := &r.lanes[i]; l.stamped() && int(l.lane.writer.Load()) == writer && r.chooseInLane(l) {
			return
		}
	}
	r.chosen, r.writer, r.stamp = &r.shared, writer, stamp
}

// Peek returns the message that Ready saw, and how much of its payload has been
// written so far. The payload is valid until Release.
func (r *Reader) Peek() (writer int, h Header, payload []byte, filled int) {
	if r.chosen == nil {
		r.Ready()
	}
	s, size := r.chosen, sizeOf(r.stamp)
	if size <= inlineSize {
		return r.writer, s.slot.header, s.slot.inline[:size], size
	}
	offset, _ := s.place(s.next, size)
	return r.writer, s.slot.header, s.data[offset:][:size], int(s.slot.filled().Load())
}

// Expect polls up to the given number of times. If the next message is complete, is from writer, has
// header h and fits in buf, Expect copies the payload there and releases the message.
func (r *Reader) Expect(writer int, h Header, buf []byte, polls int) (size int, ok bool) {
	if uint(writer) >= uint(len(r.writers)) || r.writers[writer].lane == nil || r.chosen != nil ||
		len(buf) > inlineSize {
		return r.expectAnywhere(writer, h, buf, polls)
	}
	s := r.writers[writer].lane
	slot, due := s.slot, s.next.mark()<<24|r.writers[writer].fromRing
	stamp := slot.stamp.Load()
	if stamp>>24 != due {
		s.streak = 0
		stamp = r.pollLane(slot, due, polls)
		if stamp>>24 != due {
			return r.expectAnywhere(writer, h, buf, 0)
		}
	} else if s.streak++; s.streak > streamAfter {
		// The reader is likely to be behind a stream. If it is only the slower side of an exchange, the writer must
		// fetch the line back, but has time to spare.
		hw.Touch(&s.queue.slot(s.next + readAhead).stamp)
	}
	size = sizeOf(stamp)
	if slot.header.A != h.A || slot.header.B != h.B || slot.header.C != h.C || size > len(buf) {
		return 0, false
	}
	if size == 8 {
		*(*[8]byte)(buf) = [8]byte(slot.inline[:])
	} else if size > 0 {
		copy(buf, slot.inline[:size])
	}
	if s.advance(s.next + oneSlot) {
		r.publish(s)
	}
	return size, true
}

// pollLane returns the slot's stamp once its top bits equal due. It returns 0 if another message comes
// first or the polls run out.
func (r *Reader) pollLane(s *slot, due uint64, polls int) uint64 {
	for ; polls > 0; polls-- {
		hw.Pause()
		if stamp := s.stamp.Load(); stamp>>24 == due {
			return stamp
		}
		if r.shared.stamped() || polls%8 == 1 && r.Ready() {
			break
		}
	}
	return 0
}

// expectAnywhere is Expect for a message that need not be in a lane.
func (r *Reader) expectAnywhere(writer int, h Header, buf []byte, polls int) (size int, ok bool) {
	for ; !r.Ready(); polls-- {
		if polls <= 0 {
			return 0, false
		}
		hw.Pause()
	}
	from, header, payload, _ := r.Peek()
	// Somebody may have begun to copy out a payload of more than one step, so it is left to them.
	if from != writer || header != h || len(payload) > min(len(buf), step) {
		return 0, false
	}
	hw.Copy(buf, payload)
	r.Release()
	return len(payload), true
}

// Release frees the current message, which Peek must have returned complete.
func (r *Reader) Release() {
	s := r.chosen
	r.chosen = nil
	if s.lane == nil && r.writer < len(r.writers) {
		w := &r.writers[r.writer]
		w.fromRing = (w.fromRing + 1) & fieldMask
	}
	if _, next := s.place(s.next, sizeOf(r.stamp)); s.advance(next) {
		r.publish(s)
	}
}

// publish gives the space that has been read back to the writers, and wakes those that wait for room.
func (r *Reader) publish(s *source) {
	s.released = s.next
	if s.lane != nil { // Nobody sleeps for room in a lane.
		hw.Publish(s.head, uint64(s.next))
		return
	}
	s.head.Store(uint64(s.next))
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
	fence := false
	for i := range r.lanes {
		fence = r.lanes[i].lane.state.Swap(sleeping) == unfenced || fence
	}
	if fence {
		hw.FenceHost()
	}
	return r.ring.tail.Or(asleep)&^asleep == uint64(r.shared.next) && !r.Ready()
}
