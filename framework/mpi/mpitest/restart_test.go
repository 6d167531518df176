package mpitest_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mca/mca/checkpoint"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/mpi/mpitest"
)

// A recorder collects failures instead of failing the test.
type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }

// A loop is a program of 40 steps that protects step and sum, and forgets loose.
type loop struct {
	step, sum, loose int
}

func restartLoop(t *testing.T, vars func(*loop) []checkpoint.Var, step func(*loop), result func(*loop) int) string {
	r := &recorder{TB: t}
	mpitest.Restart(r, 2, func(ctx context.Context, w *mpi.Comm) error {
		l := new(loop)
		protected := []checkpoint.Var{checkpoint.Local("step", &l.step), checkpoint.Local("sum", &l.sum)}
		if vars != nil {
			protected = append(protected, vars(l)...)
		}
		if _, err := mpi.Protect(ctx, w, protected...); err != nil {
			return err
		}
		for ; l.step < 40; l.step++ {
			if err := mpi.SafePoint(ctx, w); err != nil {
				return err
			}
			step(l)
			if _, err := w.Dup(ctx); err != nil { // Its context is no result of the program's.
				return err
			}
		}
		if w.Rank() == 1 {
			return mpi.SendValue(ctx, w, result(l), 0, 0)
		}
		_, _, err := mpi.RecvValue[int](ctx, w, 1, 0)
		return err
	})
	return r.failures
}

func sum(l *loop) int { return l.sum }

func TestRestartPassesRightPrograms(t *testing.T) {
	hook := func(l *loop) []checkpoint.Var {
		saved := new(0)
		return []checkpoint.Var{checkpoint.Local("saved", saved), checkpoint.Hook("loose",
			func() error { *saved = l.loose; return nil }, func() error { l.loose = *saved; return nil })}
	}
	if failures := restartLoop(t, hook, func(l *loop) { l.loose++; l.sum += l.loose }, sum); failures != "" {
		t.Error("with a hook: ", failures)
	}
	var clock atomic.Int64
	if failures := restartLoop(t, nil, func(*loop) {}, func(*loop) int { return int(clock.Add(1)) }); failures != "" {
		t.Error("with a timing for its result: ", failures)
	}
}

func TestRestartFailsForgetfulPrograms(t *testing.T) {
	const wrongSum = `variable "sum" ends differently`
	for name, program := range map[string]struct {
		step   func(*loop)
		result func(*loop) int
		want   string
	}{
		"a result":         {func(l *loop) { l.loose++ }, func(l *loop) int { return l.loose }, "the message to rank 0"},
		"a short cycle":    {func(l *loop) { l.sum += l.loose * l.step; l.loose = (l.loose + 1) % 5 }, sum, wrongSum},
		"a late beginning": {func(l *loop) { l.loose += l.step / 35; l.sum += l.loose }, sum, wrongSum},
	} {
		if failures := restartLoop(t, nil, program.step, program.result); !strings.Contains(failures, program.want) {
			t.Errorf("forgetting %s gives %q", name, failures)
		}
	}
}

func TestRestartComparesListsAndFiles(t *testing.T) {
	path := t.TempDir() + "/log"
	for _, c := range []struct {
		forgotten, want string
	}{{"", ""}, {"list", "the result of Bcast"}, {"counter", `variable "log" ends differently`}} {
		r := &recorder{TB: t}
		mpitest.Restart(r, 2, func(ctx context.Context, w *mpi.Comm) error {
			flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
			if !mpi.Restarting(w) {
				flags |= os.O_TRUNC
			}
			log, err := os.OpenFile(fmt.Sprint(path, w.Rank()), flags, 0o600)
			if err != nil {
				return err
			}
			defer log.Close()
			step, counter, list := 0, 0, []int(nil)
			vars := map[string]checkpoint.Var{
				"step": checkpoint.Local("step", &step), "counter": checkpoint.Local("counter", &counter),
				"list": checkpoint.Local("list", &list), "log": checkpoint.AppendFile("log", log),
			}
			delete(vars, c.forgotten)
			if _, err := mpi.Protect(ctx, w, slices.Collect(maps.Values(vars))...); err != nil {
				return err
			}
			for ; step < 3; step++ {
				if err := mpi.SafePoint(ctx, w); err != nil {
					return err
				}
				counter, list = counter+1, append(list, step)
				fmt.Fprintln(log, counter)
			}
			_, err = mpi.BcastValue(ctx, w, list, 0)
			return err
		})
		if !strings.Contains(r.failures, c.want) || c.want == "" && r.failures != "" {
			t.Errorf("forgetting %q gives %q", c.forgotten, r.failures)
		}
	}
}
