package mpitest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

// Restart runs the program as Run does. Then, for each of up to a dozen safe points, it runs it
// again, stops it there with a snapshot, and restarts it. It fails the test unless the program ends as
// it did undisturbed: with the same protected variables and files, and with the same messages and
// results of collectives in and after its last step.
//
// It leaves out variables that a hook writes, and whatever differs between undisturbed runs too,
// such as a timing. It cannot see a result that is neither protected nor communicated.
func Restart(t testing.TB, n int, run func(ctx context.Context, world *mpi.Comm) error, opts ...mpi.Option) {
	t.Helper()
	r := restartTest{t: t, ranks: n, run: run, opts: opts, ignored: map[string]bool{}}
	first, stopped := r.undisturbed(), false
	for _, stop := range stops(first) {
		restarted := r.restartedAt(stop)
		if restarted == nil {
			continue
		}
		stopped = true
		if differences := r.confirm(first, restarted); len(differences) > 0 {
			for _, difference := range differences {
				t.Errorf("after a restart from safe point %d, %s; is all of the program's state protected?",
					stop(0), difference)
			}
			return
		}
	}
	if !stopped {
		t.Fatal("the program could not be stopped; it must call mpi.Protect, and then mpi.SafePoint in its loop")
	}
}

// An ending is how each rank's program ended.
type ending []*testjob.Recorder

// A stop returns the safe point at which a rank stops, counting from 1, or 0 for none.
type stop func(rank int) uint64

func never(int) uint64 { return 0 }

// stops returns every safe point of a short program. Of a longer one it takes some that are early,
// in the middle and late, and next to each other, so that no state has its first value at all of them.
func stops(e ending) (all []stop) {
	const few = 12
	var most uint64
	for _, r := range e {
		most = max(most, r.SafePoints)
	}
	points := []uint64{1, 2, most/4 + 1, most/2 + 1, most/2 + 2, most - 1, most}
	if most <= few {
		points = nil
		for point := range max(most, 1) {
			points = append(points, point+1)
		}
	}
	for _, point := range points {
		// Under the free cut the ranks have different numbers of safe points.
		all = append(all, func(rank int) uint64 { return (point-1)*e[rank].SafePoints/max(most, 1) + 1 })
	}
	return all
}

// A restartTest runs one program in the ways that Restart compares.
type restartTest struct {
	t       testing.TB
	ranks   int
	run     func(ctx context.Context, world *mpi.Comm) error
	opts    []mpi.Option
	ignored map[string]bool // It has the differences that appear without a restart too, or that hooks cause.
}

func variableDiffers(name string, rank int) string {
	return fmt.Sprintf("variable %q ends differently on rank %d", name, rank)
}

// runOnce runs the job, and has each rank stop where at says.
func (r *restartTest) runOnce(dir string, at stop, more ...mpi.Option) (ending, error) {
	e := make(ending, r.ranks)
	more = append(more, mpi.Param("checkpoint_dir", dir), func(c *config.Config) {
		id, _ := c.Bootstrap.Join(r.t.Context()) // In a test, Join only looks up the rank, and cannot fail.
		e[id.Rank] = &testjob.Recorder{StopAt: at(id.Rank)}
		c.Observer = e[id.Rank]
	})
	err := Try(r.t, r.ranks, r.run, slices.Concat(r.opts, more)...)
	for rank := range e {
		for name := range e[rank].WrittenByHooks {
			r.ignored[variableDiffers(name, rank)] = true
		}
	}
	return e, err
}

func (r *restartTest) undisturbed() ending {
	r.t.Helper()
	e, err := r.runOnce(r.t.TempDir(), never)
	if err != nil {
		r.t.Fatal("undisturbed: ", err)
	}
	return e
}

// restartedAt returns nil if the job finishes before it can be stopped, as it may under the free cut.
func (r *restartTest) restartedAt(at stop) ending {
	r.t.Helper()
	dir := r.t.TempDir()
	if _, err := r.runOnce(dir, at); err == nil {
		return nil
	} else if !errors.Is(err, mpi.ErrStopped) {
		r.t.Fatal("when stopped: ", err)
	}
	e, err := r.runOnce(dir, never, mpi.Param("checkpoint_restart", "true"))
	if err != nil {
		r.t.Fatalf("after a restart from safe point %d: %v", at(0), err)
	}
	return e
}

// confirm returns the differences between two endings, less those that further undisturbed runs show too.
func (r *restartTest) confirm(first, restarted ending) []string {
	r.t.Helper()
	const tries = 5
	for try := 0; try < tries && len(r.differences(first, restarted)) > 0; try++ {
		for _, difference := range r.differences(first, r.undisturbed()) {
			r.t.Logf("not compared, since even with no restart %s", difference)
			r.ignored[difference] = true
		}
	}
	return r.differences(first, restarted)
}

func (r *restartTest) differences(a, b ending) (all []string) {
	for rank := range a {
		for _, name := range slices.Sorted(maps.Keys(a[rank].Digests)) {
			if a[rank].Digests[name] != b[rank].Digests[name] {
				all = append(all, variableDiffers(name, rank))
			}
		}
		// The first step after a restart may start with more outputs, so they are paired from the end,
		// for as long as the calls match. The very last must match.
		x, y := a[rank].Outputs, b[rank].Outputs
		for i := 1; i <= min(len(x), len(y)); i++ {
			want, got := x[len(x)-i], y[len(y)-i]
			if i > 1 && want.What != got.What {
				break
			}
			if want != got {
				all = append(all, fmt.Sprintf("%s (call %d from the end) differs on rank %d", want.What, i, rank))
			}
		}
	}
	return slices.DeleteFunc(all, func(difference string) bool { return r.ignored[difference] })
}
