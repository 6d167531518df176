package checkpointer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/p2p"
)

// parking is what the program's goroutine and the control goroutine share.
type parking struct {
	seat    protocol.Seat
	changed chan struct{} // wakes the program's goroutine

	inside   bool   // a goroutine is on the slow path
	resting  bool   // and is parked
	quiesce  *order // for it to carry out
	frozen   []Communicator
	parkedAt string     // It is the callSite of the latest Quiesce.
	callErr  string     // why the latest Checkpoint failed
	waiting  p2p.Handle // SafeRecv's receive, to be withdrawn for an attempt
	seen     int        // the latest attempt that the rank has heard of
	stopped  bool
	finished bool
}

var (
	errPending  = errors.New("a request is pending at a safe point; Wait for every Isend and Irecv before it")
	errTwo      = errors.New("another goroutine is at a safe point; only one a rank may be")
	errWithdraw = errors.New("withdrawn for a checkpoint")
)

// flag sends safe points down the slow path if they have anything to do there. The caller holds the lock.
func (c *Control) flag() {
	if c.seat.Wanted() || c.stopped || c.placement.pending() || c.rt.Config.Observer != nil {
		c.word.Or(1)
	} else {
		c.word.And(^uint64(1))
	}
}

// Stopped reports whether the job has stopped after a snapshot.
func (c *Control) Stopped() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped
}

// SafePoint is mpi.SafePoint.
func (c *Control) SafePoint(ctx context.Context) error {
	if c.engine.Unwaited() {
		return errPending
	}
	if word := c.word.Add(2); word&1 != 0 {
		return c.slowly(ctx, word>>1, func() error {
			_, err := c.hold(ctx, word>>1, false)
			return err
		})
	}
	return nil
}

// slowly runs the slow path of the count'th safe point, under the lock.
func (c *Control) slowly(ctx context.Context, count uint64, path func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.inside:
		return errTwo
	case c.stopped:
		return ErrStopped
	}
	c.inside = true
	defer func() { c.inside = false }()
	c.checkPlacement()
	if observer := c.rt.Config.Observer; observer != nil && c.state != nil && observer.SafePoint(count) {
		if !c.rt.Config.FreeCut {
			return c.checkpoint(ctx, true)
		}
		c.signal(true)
		if err := c.rest(ctx, func() bool { return c.seat.Attempt() == 0 && c.seen == 0 }); err != nil {
			return err
		}
	}
	return path()
}

// hold keeps the program at a safe point for as long as the Seat says, and returns its last verdict.
func (c *Control) hold(ctx context.Context, count uint64, starved bool) (v protocol.Verdict, err error) {
	err = c.rest(ctx, func() bool {
		if v = c.seat.At(count); v == protocol.Park {
			c.report(protocol.Report{Kind: protocol.Parked, Attempt: c.seat.Attempt(), Count: count, Starved: starved, Sent: c.engine.Sent()}, nil)
		}
		return v == protocol.Park || v == protocol.Hold
	})
	return v, err
}

// rest parks while held says so. If ctx ends it calls off the attempt, but only
// the coordinator unparks. The caller holds the lock.
func (c *Control) rest(ctx context.Context, held func() bool) error {
	if !held() {
		return nil
	}
	c.resting = true
	c.engine.Absorb(true)
	defer func() {
		c.resting, c.quiesce = false, nil
		c.engine.Resume()
		c.engine.Absorb(false)
	}()
	var gaveUp error
	for ended := ctx.Done(); ; {
		left, broken := false, false
		c.unlocked(func() {
			select {
			case <-c.changed:
			case <-ended:
				ended, left = nil, true
			case <-c.done:
				broken = true
			}
		})
		switch {
		case c.stopped:
			return ErrStopped
		case broken:
			return cmp.Or(ctx.Err(), context.Cause(c.ctx))
		case left && c.stopSignal() == 0: // A context that the stop signal has ended must not cost the snapshot.
			gaveUp = ctx.Err()
			c.report(c.seat.Leave("its context ended"), nil)
		case c.quiesce != nil:
			c.quieten()
		}
		if !held() {
			return gaveUp
		}
	}
}

func (c *Control) unlocked(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}

// quieten carries out Quiesce, which takes the program's goroutine because of the hooks.
func (c *Control) quieten() {
	o, state := *c.quiesce, c.state
	c.quiesce, c.parkedAt = nil, callSite()
	c.engine.Resume() // the last attempt's pause, if the program never got to leave
	r := protocol.Report{Kind: protocol.Quiet, Attempt: o.Attempt, Collectives: map[uint64]uint64{}}
	var err error
	if o.Goal.Snapshot {
		if err = errors.New("it has not called mpi.Protect"); state != nil {
			c.unlocked(func() { err = state.BeforeSave() })
		}
	}
	if err == nil {
		r.Sent, err = c.engine.Pause()
	}
	if err == nil {
		c.frozen = c.comms()
		err = checkNoCollective(c.frozen)
	}
	if err != nil {
		r.Err = err.Error()
	} else {
		for _, comm := range c.frozen {
			if !comm.Closed {
				r.Collectives[comm.Context] = comm.Collectives
			}
		}
	}
	c.report(r, nil)
}

// Checkpoint is mpi.Checkpoint.
func (c *Control) Checkpoint(ctx context.Context) error {
	if c.Dir() == "" {
		return cmp.Or(c.SafePoint(ctx), fmt.Errorf("%w: %s", ErrNoSnapshot, needDir))
	}
	if c.engine.Unwaited() {
		return errPending
	}
	c.mu.Lock()
	c.placement.restored = nil // a program that saves at the end of a step has rightly changed them
	c.mu.Unlock()
	return c.slowly(ctx, c.word.Add(2)>>1, func() error { return c.checkpoint(ctx, false) })
}

const needDir = "checkpoint_dir is not set; start the job with --param checkpoint_dir=DIR"

func (c *Control) checkpoint(ctx context.Context, stop bool) error {
	r := c.seat.Checkpoint()
	r.Stop = stop
	c.report(r, nil)
	if err := c.rest(ctx, c.seat.InCall); err != nil || c.callErr == "" {
		return err
	}
	return fmt.Errorf("%w: %s", ErrNoSnapshot, c.callErr)
}

// SafeRecv is a safe point for as long as the receive that post starts has matched nothing.
func (c *Control) SafeRecv(ctx context.Context, post func() (p2p.Handle, error)) (s p2p.Status, err error) {
	switch {
	case !c.rt.Config.FreeCut:
		return s, errors.New("it needs the free cut; pass mpi.FreeCut() to mpi.Main")
	case c.engine.Unwaited():
		return s, errPending
	}
	count := c.word.Add(2) >> 1
	err = c.slowly(ctx, count, func() error {
		for starved := false; ; {
			v, err := c.hold(ctx, count, starved)
			if err == nil {
				c.waiting, err = post()
			}
			if err != nil {
				return err
			}
			h := c.waiting
			if starved = v == protocol.Try; starved {
				h.Test()
				h.Cancel(errWithdraw)
			}
			c.unlocked(func() { s, err = h.Wait() })
			if c.waiting = (p2p.Handle{}); !errors.Is(err, errWithdraw) {
				return err
			}
		}
	})
	return s, err
}
