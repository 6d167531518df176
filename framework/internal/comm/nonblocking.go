package comm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p"
)

// A non-blocking collective takes its place in the order of calls in Begin, as a blocking one does. The place is in
// the tag of its messages, so any number can be under way. It then goes on in one of two ways:
//
//	schedule.go  A coll module records its steps, and the engine runs them. Nothing is allocated.
//	fork.go      It runs as blocking calls on a goroutine. That serves whatever cannot be recorded in advance.

// A background is what a communicator keeps for its non-blocking collectives, which end on any goroutine.
type background struct {
	mu      hw.Lock
	pending int
	closed  bool // The communicator's messages are dropped once nothing is pending.
	spare   []*schedule

	exchanges []*exchange // These are spare too.
}

// maxSpare bounds the schedules that a communicator keeps, each with its scratch memory.
const maxSpare = 64

var nonblockingNames = [...]string{
	coll.Barrier: "Ibarrier", coll.Bcast: "Ibcast", coll.Reduce: "Ireduce", coll.Allreduce: "Iallreduce",
	coll.Scan: "Iscan", coll.Exscan: "Iexscan", coll.ReduceScatter: "IreduceScatter", coll.Gather: "Igather",
	coll.Scatter: "Iscatter", coll.Allgather: "Iallgather", coll.Alltoall: "Ialltoall",
}

// NonblockingName returns the name of a collective's non-blocking form.
func NonblockingName(kind coll.Kind) string { return nonblockingNames[kind] }

// Start is Run without the wait. It returns the zero Handle if the collective is already complete.
func (c *Comm) Start(ctx context.Context, invalid error) (p2p.Handle, error) {
	s, call := &c.coll, &c.coll.call
	if c.tracer != nil && !call.Traced {
		return c.startTraced(ctx, invalid)
	}
	call.nonblocking = true
	if c.size == 1 {
		return p2p.Handle{}, c.Run(ctx, invalid)
	}
	if call.Invalid == nil {
		call.Invalid = invalid
	}
	if call.SendSlices != nil {
		call.Send, call.SendSlices = slices.Concat(call.SendSlices...), nil
	}
	switch {
	case call.Invalid != nil && !c.checking:
		return p2p.Handle{}, call.Invalid
	case c.checking || s.findScheduler() == nil:
		return s.startForked(ctx)
	}
	c.ReserveProcessor()
	s.setPhase(uint8(call.Kind))
	return s.startSchedule(ctx)
}

// ReserveProcessor is for calls that go on while the program computes. Without it, each of their steps would wait
// for the program to be preempted.
func (c *Comm) ReserveProcessor() {
	if c.size > 1 && c.rt.OwnProcess() {
		c.engine.ReserveProcessor()
	}
}

// findScheduler returns the coll module that records this communicator's collectives, or nil if none can.
func (s *collState) findScheduler() coll.Scheduler {
	if s.scheduler == nil && s.parent == nil {
		s.scheduler = s.version.Scheduler()
	}
	return s.scheduler
}

// origin returns the communicator that this one is a fork of, or else this one.
func (c *Comm) origin() *Comm { return cmp.Or(c.parent, c) }

// beginBackground counts a non-blocking call as pending. It returns a spare schedule, if one is wanted and there.
func (c *Comm) beginBackground(wantSchedule bool) (spare *schedule) {
	b := &c.background
	b.mu.Lock()
	b.pending++
	if n := len(b.spare); n > 0 && wantSchedule {
		spare, b.spare = b.spare[n-1], b.spare[:n-1]
	}
	b.mu.Unlock()
	return spare
}

// endBackground undoes beginBackground. used is the call's schedule, if it had one.
func (c *Comm) endBackground(used *schedule) (err error) {
	b := &c.background
	b.mu.Lock()
	b.pending--
	last := b.closed && b.pending == 0
	if used != nil && !b.closed && len(b.spare) < maxSpare {
		b.spare, used = append(b.spare, used), nil
	}
	b.mu.Unlock()
	if last {
		c.engine.CloseContext(c.contextID)
	}
	if used != nil {
		err = used.binding.Close()
	}
	return err
}

// closeContext has the communicator's messages dropped, now or when its last non-blocking collective ends.
func (c *Comm) closeContext() {
	b := &c.background
	b.mu.Lock()
	b.closed = true
	idle := b.pending == 0
	b.mu.Unlock()
	if idle {
		c.engine.CloseContext(c.contextID)
	}
}

// dropSchedules frees the spare schedules.
func (b *background) dropSchedules() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.spare {
		err = errors.Join(err, s.binding.Close())
	}
	b.spare = nil
	return err
}
