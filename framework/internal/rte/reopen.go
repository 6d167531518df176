package rte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mca/mca/checkpoint"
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

// changeable reports whether a running job can take a new value of a parameter.
func changeable(name string) bool {
	for _, fixed := range []string{"bootstrap", "launch", "memory", "store", "mpi_check", "checkpoint_dir", "checkpoint_res", "checkpoint_snapshot"} {
		if strings.HasPrefix(name, fixed) {
			return false
		}
	}
	return !strings.HasSuffix(name, "_signals")
}

// Amend adds changes to settings, and drops those that they replace.
func Amend(settings, changes []params.Setting) []params.Setting {
	return append(slices.DeleteFunc(slices.Clone(settings), func(old params.Setting) bool {
		return slices.ContainsFunc(changes, func(c params.Setting) bool { return c.Key() == old.Key() && c.Source.Kind == old.Source.Kind })
	}), changes...)
}

// Vet says why the rank could not be reopened with the changes, as far as can be told without trying.
func (r *Rank) Vet(ctx context.Context, changes []params.Setting) error {
	if len(changes) == 0 {
		return nil
	}
	t, err := r.resolve(ctx, Amend(r.Given(), changes))
	set := t.settings.Params
	for _, change := range changes {
		if err != nil {
			break
		}
		switch entry, known := set.Lookup(change.Key()); {
		case !known && t.registry.Reserved(change.Key()):
		case !known:
			err = params.Unknown(change, set.Names())
		case !changeable(entry.Name):
			err = params.Errorf("%s cannot change while the job runs; use mca checkpoint --stop and mca restart", entry.Name)
		case entry.Setting.Source.Kind == params.FromOverride:
			err = params.Errorf("the site fixes %s", entry.Setting)
		}
	}
	return err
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
	if refused, err = r.cycle(ctx, Amend(before, changes)); refused == nil || err != nil {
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
	t, mistake := r.resolve(ctx, given)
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
