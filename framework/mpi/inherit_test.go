package mpi_test

import (
	"context"
	"io"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

func TestRankZeroAloneDecidesToResume(t *testing.T) {
	hosts, dir := testjob.OneHost(3), t.TempDir()
	for _, wantRestored := range []bool{false, true} {
		program := body(func(ctx context.Context, w *mpi.Comm) {
			equal(must(mpi.Protect(ctx, w, checkpoint.Local("step", new(int)))), wantRestored)
			check(mpi.Checkpoint(ctx, w))
		})
		rankZero := "checkpoint_resume=true"
		if wantRestored {
			rankZero = "checkpoint_restart=true" // The job has finished, so there is nothing to resume.
		}
		hub := bootstrap.NewHub(hosts)
		check(testjob.Each(t.Context(), len(hosts), func(ctx context.Context, rank int) error {
			settings := "checkpoint_dir=" + dir
			if rank == 0 {
				settings += " " + rankZero
			}
			inProcess := func(c *config.Config) { c.Bootstrap, c.Stderr = hub.Module(rank), io.Discard }
			return mpi.Run(ctx, program.run, append(options(settings), inProcess)...)
		}))
	}
}
