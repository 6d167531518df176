package rte

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params/verbatim"
)

var launched atomic.Bool

// Launched reports whether this process has joined a job that a launcher started, which it can do only once.
func Launched() bool { return launched.Load() }

// join selects the bootstrap module, and learns from it which rank this is.
func (r *Rank) join(ctx context.Context) (err error) {
	if r.Config.Bootstrap != nil {
		r.boots = &framework.Selection[bootstrap.Module]{
			Modules: []framework.Selected[bootstrap.Module]{{Name: "given", Module: r.Config.Bootstrap}},
		}
	} else if r.boots, err = bootstrap.Framework.Select(ctx, r.registry(), r.Settings()); err != nil {
		return err
	}
	r.boot = r.boots.Modules[0].Module
	if r.ID, err = r.boot.Join(ctx); err == nil {
		err = checkIdentity(r.ID)
	}
	r.joined = err == nil
	if r.joined && r.Config.Bootstrap == nil {
		launch.ClaimRank()
		launched.Store(r.ID.Size > 1 || r.Followed() || launched.Load())
	}
	return err
}

// checkIdentity guards against a bootstrap's mistake, since many tables are sized and indexed by the identity.
func checkIdentity(id bootstrap.Identity) error {
	_, listed := id.LocalIndex(id.Rank)
	if id.Size <= bootstrap.MaxRanks && listed && slices.IsSorted(id.Local) &&
		id.Local[0] >= 0 && id.Local[len(id.Local)-1] < id.Size {
		return nil
	}
	return fmt.Errorf("the bootstrap makes this rank %d of %d, with ranks %v on its host; "+
		"a job has up to %d ranks, and that list must ascend and include this one",
		id.Rank, id.Size, id.Local[:min(len(id.Local), 16)], bootstrap.MaxRanks)
}

// Handoff returns what the launcher handed down.
func (r *Rank) Handoff() *launch.Handoff { return &r.handoff }

// fetchPrograms completes a handoff that had no room for the command line. Only rank 0 records that in snapshots.
func (r *Rank) fetchPrograms(ctx context.Context) error {
	if r.ID.Rank != 0 || len(r.handoff.Programs) > 0 || !r.Followed() {
		return nil
	}
	encoded, err := r.boot.Get(ctx, 0, launch.ProgramsKey)
	if errors.Is(err, bootstrap.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return verbatim.Unmarshal(encoded, &r.handoff.Programs)
}

// Followed reports whether the launcher follows the job's progress, as mca run does.
func (r *Rank) Followed() bool {
	_, ok := r.boot.(bootstrap.Reporter)
	return ok
}

// Report tells the launcher of the job's progress, if the launcher follows it.
func (r *Rank) Report(progress []byte) error {
	if reporter, ok := r.boot.(bootstrap.Reporter); ok {
		return reporter.Report(progress)
	}
	return nil
}

// EndSignal returns the signal that the launcher has passed on to end the job.
// It returns 0 if there has been none, or if the launcher does not follow the job.
func (r *Rank) EndSignal() syscall.Signal {
	if !r.Followed() {
		return 0
	}
	number, err := r.boot.Get(r.Lifetime, 0, launch.SignalKey)
	if err != nil || len(number) != 1 {
		return 0
	}
	return syscall.Signal(number[0])
}
