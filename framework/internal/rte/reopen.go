package rte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// reopenTime bounds a restart in which a neighbour failed before it could say so.
const reopenTime = time.Minute

var errReopenTime = fmt.Errorf("the other ranks did not reopen within %v", reopenTime)

// Enter moves the rank's layers to Checkpoint or Continue.
func (r *Rank) Enter(ctx context.Context, state checkpoint.State) error {
	if state == checkpoint.Continue && r.stack.State() != checkpoint.Checkpoint {
		return nil // The layers never stopped for the checkpoint.
	}
	return r.stack.Enter(ctx, state)
}

// Reopen closes the layers, which are in the state Checkpoint, and opens them with changed parameters. All ranks
// call it. If that fails on any rank, all go back to the old parameters, and refused says why. After err the rank
// cannot go on.
func (r *Rank) Reopen(ctx context.Context, changes []params.Setting) (refused, err error) {
	return r.reopen(ctx, changes, func(given []params.Setting) ([]params.Setting, error) { return given, nil })
}

// reopen calls closed while the layers are. That is given the settings to open them with, and may return others.
func (r *Rank) reopen(
	ctx context.Context, changes []params.Setting, closed func([]params.Setting) ([]params.Setting, error),
) (refused, err error) {
	r.reopening.Store(true)
	defer r.reopening.Store(false)
	// Once all ranks have passed this fence, none takes a connection that closes for a failure.
	r.Engine.Detach()
	if err := r.boot.Fence(ctx); err != nil {
		return nil, err
	}
	before, job, run := r.Given(), r.ID.Job, r.handoff.Rerun
	failure := r.closeLayers(ctx)
	given, err := closed(config.Amend(before, changes))
	if err != nil {
		return nil, err
	}
	if refused, err = r.restartLayers(ctx, given, failure); refused == nil || err != nil {
		return nil, err
	}
	if job != r.ID.Job || run != r.handoff.Rerun { // The old parameters are another run's.
		return nil, &JobError{Status: 1, Message: "the restored ranks cannot open their transports: " + refused.Error()}
	}
	again, err := r.restartLayers(ctx, before, r.closeLayers(ctx))
	if err == nil && again != nil {
		err = fmt.Errorf("cannot reopen the transports (%w), nor go back to the old ones: %w", refused, again)
	}
	return refused, err
}

// restartLayers opens the layers in a new epoch, given the failure to close them. Whatever fails, all ranks agree on
// whether their oobs are listening, and if they are, on whether the rest has opened. Its results are those of
// agreeOverFences.
func (r *Rank) restartLayers(ctx context.Context, given []params.Setting, failure error) (refused, err error) {
	r.epoch.Add(1)
	// The oob calls this before it dials, so that no rank waits for one that has failed.
	fenced := false
	r.oobFence = func(listenErr error) error {
		fenced = true
		refused, err = r.agreeOverFences(ctx, "listening", listenErr)
		return cmp.Or(err, refused)
	}
	resolved, paramsErr := r.Config.Resolve(ctx, given)
	failure = errors.Join(failure, paramsErr)
	if failure == nil {
		r.useParams(resolved)
		limited, cancel := stream.WithWatchdog(ctx, reopenTime, errReopenTime)
		defer cancel()
		failure = r.openLayers(limited)
	}
	switch {
	case !fenced: // This rank failed before its oob listened, and the others are waiting in the oob's fence.
		return r.agreeOverFences(ctx, "listening", failure)
	case refused != nil || err != nil:
		return refused, err
	}
	return r.agreeOverFences(ctx, "reopened", failure)
}

// closeLayers closes the layers from the top down, so the btl is closed before the oob. See [Rank.layers].
func (r *Rank) closeLayers(ctx context.Context) (err error) {
	if r.stack.State() == checkpoint.Restart { // This rank opened in a restart that another rank failed.
		err = r.stack.Enter(ctx, checkpoint.Checkpoint)
	}
	if r.stack.State() == checkpoint.Checkpoint {
		err = errors.Join(err, r.stack.Enter(ctx, checkpoint.RestartPre))
	}
	return err
}

// openLayers opens the layers from the bottom up, so the oob is open before the btl.
func (r *Rank) openLayers(ctx context.Context) error {
	if err := r.stack.Enter(ctx, checkpoint.Restart); err != nil {
		return err
	}
	return r.Engine.CheckRoutes()
}

// agreeOverFences ends a step of a restart, during which the oob may be down. If any rank failed at the step,
// refused is the same on all. An err means that the ranks could not agree.
func (r *Rank) agreeOverFences(ctx context.Context, step string, failure error) (refused, err error) {
	if lostPeer(failure) || errors.Is(failure, errReopenTime) {
		failure = &fault.Error{Kind: fault.Consequence, Message: fault.Message(failure)}
	}
	err = oobtree.FenceGroup(r.boot, r.Identity(), step).Agree(ctx, failure)
	if agreed, ok := errors.AsType[*fault.Error](err); ok {
		return fmt.Errorf("%s (on rank %d)", agreed.Message, agreed.Rank), nil
	}
	return nil, err
}
