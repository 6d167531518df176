package btltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/p2p"
)

// leaver is the rank that closes its module while the other two go on.
const leaver = 2

// lostPeer checks what a module does when a peer goes away. It may report that peer lost. If it leaves
// that to the oob, as shm does, it must go on serving the other peers, and must let its rank sleep.
func (s suite) lostPeer(ctx context.Context) error {
	unreported, report := context.WithCancel(ctx)
	defer report()
	return s.start(ctx, 1, 3, func(ctx context.Context, r *rank) error {
		if !slices.Contains(r.peers, (r.self+1)%3) {
			return nil // It is a btl such as self, which has no peer to lose.
		}
		counted := &pollCounter{Module: r.module}
		r.modules.Modules[0].Module = counted
		if err := r.attach(); err != nil {
			return err
		}
		if err := errors.Join(r.exchange(ctx, 8), r.boot.Fence(ctx)); err != nil {
			return err
		}
		if r.self == leaver {
			r.Detach()
			return errors.Join(r.module.Close(), r.boot.Fence(ctx))
		}
		if err := r.boot.Fence(ctx); err != nil {
			return err
		}
		err := r.carryOn(unreported)
		if lost, ok := errors.AsType[*p2p.PeerError](err); ok && lost.Rank == leaver {
			report() // This rank's engine has stopped, so the other must not wait for it.
			return nil
		} else if ok {
			return fmt.Errorf("rank %d went away, but the module blames %w", leaver, err)
		}
		switch {
		case unreported.Err() != nil:
			return nil //nolint:nilerr // The loss has been reported, which is what ended the context.
		case err != nil:
			return err
		}
		return counted.awaitRest()
	})
}

// carryOn sends the leaver more than a btl is likely to buffer, and then talks to the rank that is left.
func (r *rank) carryOn(ctx context.Context) error {
	data := make([]byte, 1<<10)
	for range 3000 {
		if _, err := r.Isend(ctx, leaver, p2p.Envelope{Source: int32(r.self)}, data, p2p.Standard); err != nil {
			return err
		}
	}
	r.peers = []int{1 - r.self}
	return pingPong(ctx, r)
}

type pollCounter struct {
	btl.Module
	polls atomic.Int64
	idle  atomic.Bool // It is what Arm said last.
}

func (c *pollCounter) Poll() bool {
	c.polls.Add(1)
	return c.Module.Poll()
}

func (c *pollCounter) Arm() (fd int, idle bool) {
	fd, idle = c.Module.Arm()
	c.idle.Store(idle)
	return fd, idle
}

// awaitRest fails if the engine never stops polling. Where it cannot sleep on a descriptor it naps, so a
// few polls are allowed.
func (c *pollCounter) awaitRest() error {
	for range 100 {
		c.polls.Store(0)
		time.Sleep(20 * time.Millisecond)
		if c.idle.Load() && c.polls.Load() < 100 {
			return nil
		}
	}
	return fmt.Errorf("rank %d went away, and the module neither reports it lost nor lets this rank sleep", leaver)
}
