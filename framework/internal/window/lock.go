package window

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p"
)

// A member's lock is a word in its control block. A rank that maps the word takes a free lock with one
// compare-and-swap. Any other rank, and one that finds the lock taken, asks the member's engine, which queues the
// question and answers when it has taken the lock on that rank's behalf. Nobody passes a queue, so the lock is fair.
//
// The invariant: while the queue is not empty, the lock is held or the engine is about to look at it again.
//
//	engine:  set queued, then try to take the lock
//	holder:  subtract its hold, and send a verbGrant if only queued is left
//
// All of these are atomic operations on one word, so one side sees the other. TestQueueModel tries every order.

// A Mode is a way of holding a lock. It is what the holder adds to the word.
type Mode uint64

// These are the modes.
const (
	Shared    Mode = 1
	Exclusive Mode = 1 << 32
)

const (
	queued    = 1 << 33
	heldAlone = -1
	// lockTries is how often a rank looks at a taken lock before it joins the queue.
	lockTries = 256
)

// take takes the lock if none of the holders is in the way, and none of the bits in yieldTo is set.
func (c *control) take(mode Mode, yieldTo uint64) bool {
	obstacles := uint64(Exclusive) | yieldTo
	if mode == Exclusive {
		obstacles |= uint64(Exclusive - 1)
	}
	for {
		word := c.lock.Load()
		if word&obstacles != 0 {
			return false
		}
		if c.lock.CompareAndSwap(word, word+uint64(mode)) {
			return true
		}
	}
}

// give ends a hold, and reports whether that leaves the lock to the queue.
func (c *control) give(mode Mode) bool { return c.lock.Add(-uint64(mode)) == queued }

// Lock takes the lock on a member. The goroutines of one rank exclude each other as ranks do.
func (w *Window) Lock(ctx context.Context, rank int, mode Mode) error {
	if w.observed() {
		defer w.observe(lockCall, rank, 0).end()
	}
	m, err := w.reach(ctx, rank, 0, 0)
	if err != nil {
		return err
	}
	w.engine.WindowLocks.Add(1)
	if err := w.acquire(ctx, m, mode); err != nil {
		w.engine.WindowLocks.Add(-1)
		return err
	}
	if mode == Exclusive {
		m.held.Store(heldAlone)
	} else {
		m.held.Add(1)
	}
	return nil
}

func (w *Window) acquire(ctx context.Context, m *member, mode Mode) error {
	for tries := 0; m.control != nil && tries < lockTries; tries++ {
		if m.control.take(mode, queued) {
			return nil
		}
		hw.Pause()
	}
	q := m.question(verbLock, 0)
	q.Queues = true
	if m.held.Load() != 0 {
		q.What = "grant the lock on its window, which this rank holds already"
	}
	_, err := w.engine.AskWords(ctx, m.world, q, uint64(mode), 0)
	return err
}

// Unlock flushes, and ends a hold of the lock on a member. It waits for no rank's program, so it takes no context,
// and a caller whose own has ended still frees the lock.
func (w *Window) Unlock(rank int) error {
	if w.observed() {
		defer w.observe(unlockCall, rank, 0).end()
	}
	if err := w.Check(rank); err != nil {
		return err
	}
	ctx, m := context.Background(), &w.members[rank]
	mode, ok := m.dropHold()
	if !ok {
		return fmt.Errorf("this rank does not hold the lock on rank %d", rank)
	}
	defer w.engine.WindowLocks.Add(-1)
	hw.Fence()
	// Orders to the member itself are ahead of the one that unlocks it.
	err := w.engine.FlushExcept(ctx, m.world)
	switch {
	case m.control == nil && mode == Exclusive:
		return errors.Join(err, w.notify(ctx, m, verbUnlock))
	case m.control == nil:
		return errors.Join(err, w.notify(ctx, m, verbUnlockShared))
	case m.control.give(mode):
		return errors.Join(err, w.notify(ctx, m, verbGrant))
	}
	return err
}

// dropHold forgets one of this rank's holds, and returns its mode.
func (m *member) dropHold() (Mode, bool) {
	for {
		switch held := m.held.Load(); {
		case held == 0:
			return 0, false
		case held == heldAlone && m.held.CompareAndSwap(held, 0):
			return Exclusive, true
		case held > 0 && m.held.CompareAndSwap(held, held-1):
			return Shared, true
		}
	}
}

// notify sends an order that has no operands, and returns when it has been carried out.
func (w *Window) notify(ctx context.Context, m *member, v verb) error {
	if err := w.engine.Post(ctx, m.world, m.order(v, 0), nil); err != nil {
		return err
	}
	return w.engine.Flush(ctx, m.world)
}

// A claim is a question in the queue of a lock.
type claim struct {
	from p2p.Origin
	mode Mode
}

func (t *target) enqueue(c claim) {
	t.queue = append(t.queue, c)
	t.control.lock.Or(queued)
	t.grant()
}

// grant gives the lock to the head of the queue for as long as it can.
func (t *target) grant() {
	granted := 0
	for ; granted < len(t.queue) && t.control.take(t.queue[granted].mode, 0); granted++ {
		t.queue[granted].from.Answer(nil)
	}
	t.queue = slices.Delete(t.queue, 0, granted)
	if len(t.queue) == 0 {
		t.control.lock.And(^uint64(queued))
	}
}

func (t *target) Recall(from p2p.Origin) {
	if i := slices.IndexFunc(t.queue, func(c claim) bool { return c.from == from }); i >= 0 {
		t.queue = slices.Delete(t.queue, i, i+1)
		from.Refuse()
		t.grant()
	}
}
