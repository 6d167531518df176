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

func appendTo(path string) *os.File {
	return must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
}

func TestRefusedRestoreChangesNothing(t *testing.T) {
	for want, spoil := range map[string]func(ctx context.Context, w *mpi.Comm, log, dir string) (hookErr error){
		"made communicators": func(ctx context.Context, w *mpi.Comm, _, _ string) error {
			must(w.Dup(ctx))
			return nil
		},
		"without truncating it": func(_ context.Context, w *mpi.Comm, log, _ string) error {
			if w.Rank() == 1 {
				check(os.Truncate(log, 0))
			}
			return nil
		},
		"may be another run's": func(_ context.Context, w *mpi.Comm, log, _ string) error {
			if w.Rank() == 1 {
				check(os.WriteFile(log, []byte("the results of another run"), 0o600))
			}
			return nil
		},
		"a later run has taken over": func(_ context.Context, _ *mpi.Comm, _, dir string) error {
			check(os.WriteFile(dir+"/runs/3", []byte(`"other" 0`), 0o600))
			return nil
		},
		"no luck": func(_ context.Context, w *mpi.Comm, _, _ string) error {
			return []error{nil, errors.New("no luck")}[w.Rank()]
		},
	} {
		t.Run(want, func(t *testing.T) {
			dir, logs := t.TempDir(), []string{filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "log")}
			job(t, 2, "checkpoint_dir="+dir, func(ctx context.Context, w *mpi.Comm) {
				log := appendTo(logs[w.Rank()])
				defer log.Close()
				must(mpi.Protect(ctx, w, checkpoint.AppendFile("log", log)))
				must(log.WriteString("saved"))
				check(mpi.Checkpoint(ctx, w))
				must(log.WriteString(", and later"))
			})
			err := jobOn(t, testjob.OneHost(2), io.Discard, "checkpoint_restart=true checkpoint_dir="+dir,
				func(ctx context.Context, w *mpi.Comm) {
					hookErr := spoil(ctx, w, logs[w.Rank()], dir)
					log := appendTo(logs[w.Rank()])
					defer log.Close()
					hook := checkpoint.Hook("greet", nil, func() error {
						equal(string(must(os.ReadFile(log.Name()))), "saved")
						must(log.WriteString(", and restored at great length"))
						return hookErr
					})
					must(mpi.Protect(ctx, w, checkpoint.AppendFile("log", log), hook))
				})
			fails(err, want)
			equal(string(must(os.ReadFile(logs[0]))), "saved, and later")
			equal(len(must(os.ReadDir(filepath.Dir(logs[0])))), 1)
			if want != "a later run has taken over" {
				check(jobOn(t, testjob.OneHost(2), io.Discard, "checkpoint_resume=true checkpoint_dir="+dir,
					func(context.Context, *mpi.Comm) { panic("the job had finished, and runs again") }))
			}
		})
	}
}

func TestSavedMessagesPrecedeThoseOfHooks(t *testing.T) {
	const saved = 2000
	settings := "checkpoint_dir=" + t.TempDir()
	program := func(ctx context.Context, w *mpi.Comm) {
		send := func(from, to int) error {
			for i := from; i < to && w.Rank() == 0; i++ {
				check(mpi.Send(ctx, w, []int{i}, 1, 0))
			}
			return nil
		}
		if !must(mpi.Protect(ctx, w, checkpoint.Hook("more", nil, func() error { return send(saved, saved+1) }))) {
			check(errors.Join(send(0, saved), mpi.Checkpoint(ctx, w), send(saved, saved+1)))
		}
		for i, got := 0, []int{0}; i <= saved && w.Rank() == 1; i++ {
			must(mpi.Recv(ctx, w, got, 0, 0))
			equal(got[0], i)
		}
	}
	job(t, 2, settings, program)
	for range 10 {
		job(t, 2, settings+" checkpoint_restart=true", program)
	}
}
