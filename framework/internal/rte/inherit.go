package rte

import (
	"context"
	"io"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// inherit adds the settings that a restart takes over from its snapshot. Rank 0 reads them for all ranks, since a
// manifest grows with the job. They may configure the oob, so they travel through the bootstrap.
// Only rank 0 knows whether the job restarts, so every job with a checkpoint directory takes the fence.
func (r *Rank) inherit(ctx context.Context, own config.Resolved) (_ config.Resolved, err error) {
	if store.Dir.Get(own.Params) == "" || r.handoff.Images { // The launcher of such a job hands them down.
		return own, nil
	}
	var inherited []params.Setting
	restarting := config.Resume.Get(own.Params) || config.Restart.Get(own.Params)
	if r.ID.Rank == 0 && restarting && r.Config.Inherit != nil {
		inherited, err = r.Config.Inherit(ctx, own.Registry, framework.NewSettings(own.Params, io.Discard))
	}
	inherited, err = oobtree.FromRankZero(ctx, oobtree.FenceGroup(r.boot, r.ID, "inherit"), inherited, err)
	if err != nil || len(inherited) == 0 {
		return own, err
	}
	return r.Config.Resolve(ctx, append(own.Given, inherited...))
}
