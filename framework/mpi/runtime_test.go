package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/testjob"
	jobs "github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/mpi"
)

// openJob runs two ranks that own their Runtimes, as a library's user does, and checks that they leak nothing.
func openJob(t *testing.T, log io.Writer, settings string, run func(r *mpi.Runtime) error) error {
	before := testjob.Resources()
	defer func() { check(testjob.Leaked(before)) }()
	return testjob.Job(t.Context(), testjob.OneHost(2), log, func(ctx context.Context, local func(*config.Config)) error {
		opening, opened := context.WithCancel(ctx)
		r, err := mpi.Open(opening, append(options(settings), local)...)
		opened()
		if err != nil {
			return err
		}
		err = errors.Join(run(r), r.Close())
		check(r.Close())
		is(r.Context().Err(), context.Canceled)
		return err
	})
}

func TestRuntimeStopsResumesAndFinishes(t *testing.T) {
	tool := &tool{dir: t.TempDir()}
	settings := "checkpoint_resume=true checkpoint_dir=" + tool.dir
	run := func(r *mpi.Runtime) error {
		ctx, w, step := r.Context(), r.World(), 0
		restored := must(mpi.Protect(ctx, w, checkpoint.Replicated("step", &step)))
		for ; !restored || step < 3; step++ {
			if err := mpi.SafePoint(ctx, w); err != nil {
				return err
			}
			if w.Rank() == 0 && step == 0 && !restored {
				tool.ask(jobs.Request{Stop: true})
			}
			check(mpi.Barrier(ctx, w))
		}
		return r.Finish(ctx)
	}
	var log strings.Builder
	equal(mpi.ExitStatus(openJob(t, &log, settings, run)), 75)
	check(tool.outcome())
	equal(strings.Count(log.String(), "to go on, run: mca restart"), 1)
	check(openJob(t, &log, settings, run))
	err := openJob(t, &log, settings, run)
	fails(err, "had finished, so there is nothing to resume")
	equal(mpi.ExitStatus(err), 0)
}

func TestClosingWithoutFinishFailsTheJob(t *testing.T) {
	err := openJob(t, t.Output(), "", func(r *mpi.Runtime) error {
		if r.World().Rank() == 1 {
			return nil
		}
		fails(mpi.Barrier(r.Context(), r.World()), "rank 1")
		fails(r.Close(), "mpi.Close: rank 1: ") // The launcher goes by this error when it looks for the culprit.
		return nil
	})
	fails(err, "rank 1: mpi.Close: it closed its mpi.Runtime without calling Finish")
	equal(mpi.ExitStatus(err), 1)
}

func TestDeferredCloseReportsAPanicAndPassesItOn(t *testing.T) {
	err := openJob(t, t.Output(), "", func(r *mpi.Runtime) (err error) {
		if r.World().Rank() == 0 {
			fails(mpi.Barrier(r.Context(), r.World()), "rank 1")
			return nil
		}
		defer func() {
			equal(fmt.Sprint(recover()), "oops")
			err = r.Finish(t.Context())
		}()
		defer r.Close() // Only a direct defer sees the panic.
		panic("oops")
	})
	fails(err, "rank 1: mpi.Finish: panic: oops")
}

func TestAWindowFailsOnceItsRuntimeIsClosed(t *testing.T) {
	check(openJob(t, t.Output(), "", func(r *mpi.Runtime) error {
		ctx, self := t.Context(), r.World().Rank()
		mem := make([]int64, 1)
		w := must(mpi.NewWindow(ctx, r.World(), mem))
		check(r.Finish(ctx))
		check(r.Close())
		for rank := range 2 {
			fails(w.Put(ctx, []int64{7}, rank, 0), "the job has ended")
		}
		_, err := mpi.FetchAdd(ctx, w, self, 0, 1)
		fails(err, "the job has ended")
		fails(w.Lock(ctx, self), "the job has ended")
		fails(w.Flush(ctx), "the job has ended")
		equal(mem[0], 0)
		return nil
	}))
}

func TestExitStatus(t *testing.T) {
	equal(mpi.ExitStatus(nil), 0)
	equal(mpi.ExitStatus(fmt.Errorf("step 3: %w", mpi.ErrStopped)), 75)
	equal(mpi.ExitStatus(openJob(t, t.Output(), "bttl=tcp", nil)), 2)
}
