package window

import (
	"bytes"
	"context"
	"encoding/binary"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/hw"
)

// The invariant: whoever updates an element atomically holds the guard in its member's control block. That is either
// a rank which maps the member, or the member's engine on behalf of one which does not. So an element may have any
// size, and a long run of them is combined with vector instructions and not with a locked one each.
//
// The guard is a spin lock. A compare-and-swap takes it, which acquires, and hw.Publish frees it, which releases.
// Its holder works on one chunk, and never waits or runs the program's code, so even an engine may spin on it.

// chunkSize bounds how much is updated under one hold of the guard, unless a single element is larger.
const chunkSize = 32 << 10

func chunkOf(elem int) int { return max(chunkSize/elem, 1) * elem }

// enter takes the guard. It gives up only if the job ends, since the holder may then have been killed.
func (c *control) enter(job context.Context) error {
	if c.guard.CompareAndSwap(0, 1) {
		return nil
	}
	for tries := 0; c.guard.Load() != 0 || !c.guard.CompareAndSwap(0, 1); tries++ {
		switch {
		case tries < 200:
			hw.Pause()
		case tries < 400:
			runtime.Gosched()
		case job.Err() != nil:
			return context.Cause(job)
		default: // The holder is waiting for a processor.
			time.Sleep(10 * time.Microsecond)
		}
	}
	return nil
}

func (c *control) leave() { hw.Publish(&c.guard, 0) }

// An Operator combines elements of one size.
type Operator struct {
	coll.Op
	Elem int
	// Code is its code in Config.Operators. An operator with the code 0 cannot travel, and runs on the caller.
	Code uint16
}

// Accumulate sets each element of a member's memory to op(element, src). It returns when src may be reused.
// If old is not nil, it gets the elements as they were, and op must have a code.
func (w *Window) Accumulate(ctx context.Context, src, old []byte, rank, offset int, op Operator) error {
	if w.observed() {
		defer w.observe(accumulateCall, rank, len(src)).end()
	}
	m, err := w.reach(ctx, rank, offset, len(src))
	for done, chunk := 0, chunkOf(op.Elem); done < len(src) && err == nil; done += chunk {
		part, at, was := src[done:min(done+chunk, len(src))], offset+done, []byte(nil)
		if old != nil {
			was = old[done:][:len(part)]
		}
		q := m.question(verbAccumulate, at)
		q.Code = op.Code
		switch {
		case op.Code == 0:
			err = w.accumulateHere(ctx, m, part, at, op)
		case m.control != nil:
			err = m.control.accumulate(w.target.job, m.mem[at:][:len(part)], part, was, op.Op)
		case old != nil:
			err = w.engine.Ask(ctx, m.world, q, part, was)
		default:
			err = w.engine.Post(ctx, m.world, q.Order, part)
		}
	}
	return err
}

// accumulate copies mem to old, and then combines src into it unless op is nil.
func (c *control) accumulate(job context.Context, mem, src, old []byte, op coll.Op) error {
	if err := c.enter(job); err != nil {
		return err
	}
	copy(old, mem)
	if op != nil {
		op.Apply(mem, mem, src)
	}
	c.leave()
	return nil
}

// accumulateHere combines a copy of the elements, and swaps the result in if they have not changed meanwhile.
// After each failure it tries half as many, so that one busy element does not hold up the rest.
func (w *Window) accumulateHere(ctx context.Context, m *member, src []byte, offset int, op Operator) error {
	room := make([]byte, 4*len(src))
	seen, was, pair := room[:len(src)], room[len(src):][:len(src)], room[2*len(src):]
	if err := w.fetch(ctx, m, seen, offset); err != nil {
		return err
	}
	for n := len(src); len(src) > 0; n = min(n, len(src)) {
		copy(pair, seen[:n])
		op.Apply(pair[n:2*n], seen[:n], src[:n])
		if err := w.swap(ctx, m, pair[:2*n], was[:n], offset); err != nil {
			return err
		}
		if bytes.Equal(was[:n], pair[:n]) {
			src, seen, offset = src[n:], seen[n:], offset+n
		} else {
			copy(seen, was[:n])
			n = max(n/op.Elem/2, 1) * op.Elem
		}
	}
	return nil
}

// Fetch is a Get that is atomic for each element of the given size.
func (w *Window) Fetch(ctx context.Context, dst []byte, rank, offset, elem int) error {
	if w.observed() {
		defer w.observe(getCall, rank, len(dst)).end()
	}
	m, err := w.reach(ctx, rank, offset, len(dst))
	for done, chunk := 0, chunkOf(elem); done < len(dst) && err == nil; done += chunk {
		err = w.fetch(ctx, m, dst[done:min(done+chunk, len(dst))], offset+done)
	}
	return err
}

func (w *Window) fetch(ctx context.Context, m *member, dst []byte, offset int) error {
	if m.control == nil {
		return w.engine.Read(ctx, m.world, m.question(verbFetch, offset), dst)
	}
	return m.control.accumulate(w.target.job, m.mem[offset:][:len(dst)], nil, dst, nil)
}

// swap fills was from a member's memory, and stores the second half of pair there if that equals the first half.
func (w *Window) swap(ctx context.Context, m *member, pair, was []byte, offset int) error {
	if m.control == nil {
		return w.engine.Ask(ctx, m.world, m.question(verbSwap, offset), pair, was)
	}
	return m.control.accumulate(w.target.job, m.mem[offset:][:len(was)], pair, was, swapIfEqual{})
}

type swapIfEqual struct{}

func (swapIfEqual) Apply(dst, a, pair []byte) {
	if bytes.Equal(a, pair[:len(a)]) {
		copy(dst, pair[len(a):])
	}
}

// FetchAdd adds to an integer of 1, 2, 4 or 8 bytes, and returns what it was.
func (w *Window) FetchAdd(ctx context.Context, rank, offset, size int, delta uint64) (uint64, error) {
	return w.updateInteger(ctx, verbFetchAdd, rank, offset, size, delta, 0)
}

// CompareAndSwap replaces such an integer if it equals old, and returns what it was.
func (w *Window) CompareAndSwap(ctx context.Context, rank, offset, size int, old, new uint64) (uint64, error) {
	return w.updateInteger(ctx, verbCompareAndSwap, rank, offset, size, old, new)
}

func (w *Window) updateInteger(ctx context.Context, v verb, rank, offset, size int, x, y uint64) (uint64, error) {
	if w.observed() {
		defer w.observe(integerCalls[v], rank, size).end()
	}
	m, err := w.reach(ctx, rank, offset, size)
	switch {
	case err != nil:
		return 0, err
	case m.control != nil:
		return m.control.updateInteger(w.target.job, v, m.mem[offset:][:size], x, y)
	}
	q := m.question(v, offset)
	q.Code = uint16(size)
	return w.engine.AskWords(ctx, m.world, q, x, y)
}

func (c *control) updateInteger(job context.Context, v verb, mem []byte, x, y uint64) (uint64, error) {
	if err := c.enter(job); err != nil {
		return 0, err
	}
	was := LoadInteger(mem)
	if v == verbFetchAdd {
		StoreInteger(mem, was+x)
	} else if (was^x)<<(64-8*len(mem)) == 0 {
		StoreInteger(mem, y)
	}
	c.leave()
	return was, nil
}

// LoadInteger returns the unsigned integer of 1, 2, 4 or 8 bytes that mem holds.
func LoadInteger(mem []byte) uint64 {
	switch len(mem) {
	case 8:
		return binary.NativeEndian.Uint64(mem)
	case 4:
		return uint64(binary.NativeEndian.Uint32(mem))
	case 2:
		return uint64(binary.NativeEndian.Uint16(mem))
	}
	return uint64(mem[0])
}

// StoreInteger is the inverse of LoadInteger. Where it can it stores atomically, so that the member's own program
// may watch the integer with sync/atomic. The casts are safe because the size and the alignment are checked.
func StoreInteger(mem []byte, value uint64) {
	p := unsafe.Pointer(&mem[0])
	switch size, aligned := len(mem), uintptr(p)&uintptr(len(mem)-1) == 0; {
	case size == 8 && aligned:
		hw.Publish((*atomic.Uint64)(p), value)
	case size == 4 && aligned:
		(*atomic.Uint32)(p).Store(uint32(value))
	case size == 8:
		binary.NativeEndian.PutUint64(mem, value)
	case size == 4:
		binary.NativeEndian.PutUint32(mem, uint32(value))
	case size == 2:
		binary.NativeEndian.PutUint16(mem, uint16(value))
	default:
		mem[0] = byte(value)
	}
}
