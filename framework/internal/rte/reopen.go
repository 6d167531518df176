package rte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// reopenTime bounds a restart in which a neighbour failed before it could say so.
const reopenTime = time.Minute

var errReopenTime = fmt.Errorf("the other ranks did not reopen within %v", reopenTime)

// Enter moves the rank's layers to Checkpoint or Continue.
func (r *Rank) Enter(ctx context.Context, state checkpoint.State) error {
	if state == checkpoint.Continue && r.stack.State() != checkpoint.Checkpoint {
		return nil // they never got there
	}
	return r.stack.Enter(ctx, state)
}

// Reopen takes the layers from Checkpoint through RestartPre and Restart, with
// changed parameters. All ranks call it. If that fails on any, all go back to
// the old parameters, and refused says why. After err the rank cannot go on.
func (r *Rank) Reopen(ctx context.Context, changes []params.Setting) (refused, err error) {
	r.reopening.Store(true)
	defer r.reopening.Store(false)
	// Once all have passed this "drained" fence, nobody minds a connection closing.
	r.Engine.Detach()
	if err := r.boot.Fence(ctx); err != nil {
		return nil, err
	}
	before := r.Given()
	if refused, err = r.cycle(ctx, config.Amend(before, changes)); refused == nil || err != nil {
		return nil, err
	}
	again, err := r.cycle(ctx, before)
	if err == nil && again != nil {
		err = fmt.Errorf("cannot reopen the transports (%w), nor go back to the old ones: %w", refused, again)
	}
	return refused, err
}

// cycle closes and opens the layers once, and returns the job's verdict on that.
func (r *Rank) cycle(ctx context.Context, given []params.Setting) (verdict, err error) {
	if r.stack.State() == checkpoint.Restart {
		verdict = r.stack.Enter(ctx, checkpoint.Checkpoint)
	}
	if r.stack.State() == checkpoint.Checkpoint {
		verdict = errors.Join(verdict, r.stack.Enter(ctx, checkpoint.RestartPre))
	}
	r.epoch.Add(1)
	var refusedEarly error
	// No rank dials until all are known to listen, so none waits for one that has failed.
	fenced := false
	r.oobFence = func(failure error) error {
		var all error
		all, err = agree(ctx, r.boot, r.Identity(), "listening", failure)
		fenced, refusedEarly = true, all
		return cmp.Or(err, all)
	}
	t, mistake := r.Config.Resolve(ctx, given)
	if verdict = errors.Join(verdict, mistake); verdict == nil {
		r.use(t)
		limited, cancel := stream.WithWatchdog(ctx, reopenTime, errReopenTime)
		defer cancel()
		if verdict = r.stack.Enter(limited, checkpoint.Restart); verdict == nil {
			verdict = r.Engine.CheckRoutes()
		}
	}
	if !fenced { // The other ranks are waiting there.
		return agree(ctx, r.boot, r.Identity(), "listening", verdict)
	}
	if refusedEarly != nil || err != nil {
		return refusedEarly, err
	}
	return agree(ctx, r.boot, r.Identity(), "reopened", verdict)
}
