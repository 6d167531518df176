package mpi_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

// Rank 0 comes to each safe point several timeouts ahead of rank 1.
func TestLongStepsOnlyDelayASnapshot(t *testing.T) {
	for _, opts := range [][]mpi.Option{nil, {mpi.FreeCut()}} {
		settings := "checkpoint_interval=50ms checkpoint_timeout=100ms checkpoint_dir=" + t.TempDir()
		check(jobOn(t, testjob.OneHost(2), io.Discard, settings, func(ctx context.Context, w *mpi.Comm) {
			saved := false
			must(mpi.Protect(ctx, w, checkpoint.Hook("note", func() error { saved = true; return nil }, nil)))
			for step := 0; ; step++ {
				check(mpi.SafePoint(ctx, w))
				if must(mpi.AllreduceValue(ctx, w, saved, mpi.Or)) {
					return
				}
				equal(step < 20, true)
				time.Sleep(time.Duration(w.Rank()) * 400 * time.Millisecond) // The sleep stands for the step's work.
			}
		}, opts...))
	}
}
