package checkpointer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rte"
)

// A departure is how some ranks' programs returned.
type departure struct {
	Signal syscall.Signal // It had asked one of them to end.
	Err    string         // One of them returned this.
}

// Finish is called with what the program has returned, and returns the rank's error. Unless the
// program has failed, it waits until all ranks' programs have returned and no snapshot is being written.
//
// A program that returns after a signal has asked the job to end may have caught that signal too,
// and left its work undone. So whatever it returns, the job has neither finished nor failed.
func (c *Control) Finish(ctx context.Context, returned error) error {
	var mine departure
	switch {
	case !c.Stopped():
		mine.Signal = c.endSignal()
	case errors.Is(returned, ErrStopped) || errors.Is(returned, context.Canceled):
		returned = nil
	}
	if returned != nil && mine.Signal == 0 {
		return returned
	}
	if _, consequence := errors.AsType[*p2p.PeerError](returned); returned != nil && !consequence {
		mine.Err = fmt.Sprintf("rank %d: %v", c.rt.ID.Rank, returned)
	}
	if mine.Signal != 0 || c.stopSignal() != 0 {
		ctx = c.ctx // The signal may have ended the program's own.
	}
	c.leave()
	// Until then others may need this rank: to take in what it sent, or to route for them.
	all, err := oobtree.Reduce(ctx, c.rt.World("finish"), mine, func(a, b departure) departure {
		return departure{cmp.Or(a.Signal, b.Signal), cmp.Or(a.Err, b.Err)}
	})
	var stop stopState
	if err == nil && c.coord != nil {
		stop, err = c.finishRun(ctx, all.Signal != 0)
	}
	if err == nil {
		// Rank 0 is the root, so its value is the one that survives.
		stop, err = oobtree.Reduce(ctx, c.rt.World("finish"), stop, func(a, _ stopState) stopState { return a })
	}
	if err != nil {
		return cmp.Or(returned, err)
	}
	c.discarding.Wait()
	if all.Signal == 0 {
		return nil
	}
	why := "the program returned before its next safe point, perhaps with work undone"
	if all.Err != "" {
		why = "the program failed before its next safe point (" + all.Err + ")"
	}
	stop.Signal = all.Signal
	return c.cutShort(stop, why)
}

// leave takes the rank out of all attempts, and tells those who wait for it.
func (c *Control) leave() {
	c.engine.Finish()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = true
	if r, ok := c.seat.Finish(); ok {
		c.report(r, nil)
	}
	if observer := c.rt.Config.Observer; observer != nil && c.state != nil {
		observer.Return(c.word.Load() >> 1)
	}
}

// finishRun is rank 0's part of Finish. It alone decides whether the job is recorded as finished.
func (c *Control) finishRun(ctx context.Context, signalled bool) (stopState, error) {
	// A program that restored nothing has not finished the job in the snapshots.
	skipped := c.Restarting() && !c.Protected()
	if skipped && !c.called && !signalled {
		c.log().Warn("the program never called mpi.Protect, so no snapshot was restored; is it the right program?")
	}
	if err := cmp.Or(context.Cause(ctx), c.coord.awaitIdle()); err != nil {
		return stopState{}, err
	}
	if !c.Stopped() && !c.plan.Finished && !skipped && !signalled {
		c.coord.recordFinished()
	}
	return c.coord.stopState(), nil
}

// cutShort describes the end of a job that a signal has ended without its stopping at a safe point.
func (c *Control) cutShort(stop stopState, why string) *rte.JobError {
	message := "stopped by " + jobctl.SignalName(stop.Signal)
	if stop.Fresh {
		message += fmt.Sprintf(" after snapshot %d, since %s; to go on, run: %s",
			stop.Snapshot, why, c.restartCommand())
		return &rte.JobError{Status: StatusStopped, Message: message, Err: ErrStopped}
	}
	message += " with no new snapshot, since " + why
	if stop.Snapshot > 0 {
		message += fmt.Sprintf("; to go on from snapshot %d, run: %s", stop.Snapshot, c.restartCommand())
	}
	return &rte.JobError{Status: 128 + int(stop.Signal), Message: message}
}
