package window

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p"
)

// All stands for every member in Flush.
const All = -1

// A RangeError says that an access lies outside a member's memory.
type RangeError struct {
	Rank           int
	Offset, Length int // They describe the access.
	Size           int // It is the length of the memory.
}

func (e *RangeError) Error() string {
	return fmt.Sprintf("offset %d with length %d is outside the window, which has length %d on rank %d",
		e.Offset, e.Length, e.Size, e.Rank)
}

// usable reports whether the window is open and its job goes on. Mapped memory outlasts the job, so an access to it
// would otherwise seem to work.
func (w *Window) usable() bool { return !w.closed.Load() && !w.engine.Failed() }

// Check returns an error unless the window is usable and has such a member.
func (w *Window) Check(rank int) error {
	if w.closed.Load() {
		return errClosed
	}
	if w.engine.Failed() {
		return w.engine.Err()
	}
	if rank == comm.NoRank {
		return errors.New("the target is NoRank, which has no memory")
	}
	if uint(rank) >= uint(len(w.members)) {
		return fmt.Errorf("target rank %d is out of range: the window has ranks 0 to %d", rank, len(w.members)-1)
	}
	return nil
}

// reach checks an access, and returns its member. It waits while a checkpoint has paused the rank.
func (w *Window) reach(ctx context.Context, rank, offset, size int) (*member, error) {
	if !w.usable() || uint(rank) >= uint(len(w.members)) {
		return nil, w.Check(rank)
	}
	m := &w.members[rank]
	if offset < 0 || size > m.size-offset {
		return nil, &RangeError{rank, offset, size, m.size}
	}
	if w.engine.Paused() {
		w.engine.AwaitResume()
	}
	return m, ctx.Err()
}

func (m *member) order(v verb, offset int) p2p.Order {
	return p2p.Order{Target: m.target, Verb: uint8(v), Offset: offset}
}

func (m *member) question(v verb, offset int) p2p.Question {
	return p2p.Question{Order: m.order(v, offset), What: awaited[v]}
}

// move copies to or from a member's memory. Only this rank's own can overlap the caller's buffer.
func (m *member) move(dst, src []byte) {
	if m.mappings[1] == nil {
		copy(dst, src)
	} else {
		hw.Copy(dst, src)
	}
}

// Put copies src to a member's memory, and returns when src may be reused.
func (w *Window) Put(ctx context.Context, src []byte, rank, offset int) error {
	if w.observed() {
		defer w.observe(putCall, rank, len(src)).end()
	}
	m, err := w.reach(ctx, rank, offset, len(src))
	switch {
	case err != nil || len(src) == 0:
		return err
	case m.control == nil:
		return w.engine.Write(ctx, m.world, m.target, offset, src)
	}
	m.move(m.mem[offset:], src)
	return nil
}

// Get fills dst from a member's memory.
func (w *Window) Get(ctx context.Context, dst []byte, rank, offset int) error {
	if w.observed() {
		defer w.observe(getCall, rank, len(dst)).end()
	}
	m, err := w.reach(ctx, rank, offset, len(dst))
	switch {
	case err != nil || len(dst) == 0:
		return err
	case m.control == nil:
		return w.engine.Read(ctx, m.world, m.question(verbGet, offset), dst)
	}
	m.load(dst, offset)
	return nil
}

// Iget starts a Get. It returns the zero Handle if dst is filled already.
func (w *Window) Iget(ctx context.Context, dst []byte, rank, offset int) (p2p.Handle, error) {
	if w.observed() {
		defer w.observe(igetCall, rank, len(dst)).end()
	}
	m, err := w.reach(ctx, rank, offset, len(dst))
	switch {
	case err != nil || len(dst) == 0:
		return p2p.Handle{}, err
	case m.control == nil:
		h, err := w.engine.Iread(ctx, m.world, m.question(verbGet, offset), dst)
		w.comm.TraceWait(h, rank)
		return h, err
	}
	m.load(dst, offset)
	return p2p.Handle{}, nil
}

// load keeps successive reads in order, so that one which follows the read of a flag sees what the flag stands for.
func (m *member) load(dst []byte, offset int) {
	m.move(dst, m.mem[offset:][:len(dst)])
	hw.LoadFence()
}

// Flush returns when this rank's writes to a member, or to All, have landed.
func (w *Window) Flush(ctx context.Context, rank int) error {
	if w.observed() {
		defer w.observe(flushCall, rank, 0).end()
	}
	return w.flush(ctx, rank)
}

func (w *Window) flush(ctx context.Context, rank int) error {
	dest := p2p.Any
	switch {
	case !w.usable():
		return w.Check(rank)
	case uint(rank) < uint(len(w.members)):
		dest = w.members[rank].world
	case rank != All:
		return w.Check(rank)
	}
	hw.Fence()
	return w.engine.Flush(ctx, dest)
}
