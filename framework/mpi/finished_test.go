package mpi_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

func saveOnce(ctx context.Context, w *mpi.Comm) {
	step := 1
	must(mpi.Protect(ctx, w, checkpoint.Local("step", &step)))
	check(mpi.Checkpoint(ctx, w))
}

func TestFailedRestartLeavesAJobFinished(t *testing.T) {
	for want, restart := range map[string]func(ctx context.Context, w *mpi.Comm, dir string){
		"no input": func(context.Context, *mpi.Comm, string) { check(errors.New("no input")) },
		"alike": func(ctx context.Context, w *mpi.Comm, _ string) {
			must(mpi.Protect(ctx, w, checkpoint.Replicated([]string{"a", "b"}[w.Rank()], new(int))))
		},
		"is good": func(ctx context.Context, w *mpi.Comm, dir string) {
			if w.Rank() == 0 {
				check(os.Remove(must(filepath.Glob(dir + "/1/*.data"))[0]))
			}
			saveOnce(ctx, w)
		},
	} {
		t.Run(want, func(t *testing.T) {
			dir := t.TempDir()
			job(t, 2, "checkpoint_dir="+dir, saveOnce)
			fails(jobOn(t, testjob.OneHost(2), io.Discard, "checkpoint_restart=true checkpoint_dir="+dir,
				func(ctx context.Context, w *mpi.Comm) { restart(ctx, w, dir) }), want)
			check(jobOn(t, testjob.OneHost(2), io.Discard, "checkpoint_resume=true checkpoint_dir="+dir,
				func(context.Context, *mpi.Comm) { panic("the job had finished, and runs again") }))
		})
	}
}
