package mpitest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/mca/mca/framework/internal/rank"
	"github.com/mca/mca/framework/mpi"
)

// Restart runs the program as Run does. Then it runs it again, stops it half
// way with a snapshot, and restarts it. It fails the test unless each rank's
// protected variables end as they did the first time.
func Restart(t testing.TB, n int, run func(ctx context.Context, world *mpi.Comm) error, opts ...mpi.Option) {
	t.Helper()
	// rehearse runs the job once, with rank i stopping at its stopAt(i)'th safe point.
	rehearse := func(dir string, stopAt func(rank int) uint64, more ...mpi.Option) ([]rank.Rehearsal, error) {
		rehearsals := make([]rank.Rehearsal, n)
		return rehearsals, Try(t, n, run, slices.Concat(opts, more, []mpi.Option{mpi.Param("checkpoint_dir", dir), func(c *rank.Config) {
			id, _ := c.Bootstrap.Join(t.Context()) // in a test that only looks it up
			c.Rehearsal = &rehearsals[id.Rank]
			c.Rehearsal.StopAt = stopAt(id.Rank)
		}})...)
	}
	never := func(int) uint64 { return 0 }
	first, err := rehearse(t.TempDir(), never)
	if err != nil {
		t.Fatal("undisturbed: ", err)
	}
	var dir string
	// Under the free cut a job may finish before it can be stopped half way.
	for _, stopAt := range []func(int) uint64{func(rank int) uint64 { return first[rank].SafePoints/2 + 1 }, func(int) uint64 { return 1 }} {
		dir = t.TempDir()
		if _, err = rehearse(dir, stopAt); err != nil {
			break
		}
	}
	if err == nil {
		t.Fatal("the program could not be stopped; it must call mpi.Protect, and then mpi.SafePoint in its loop")
	} else if !errors.Is(err, mpi.ErrStopped) {
		t.Fatal("when stopped: ", err)
	}
	second, err := rehearse(dir, never, mpi.Param("checkpoint_restart", "true"))
	if err != nil {
		t.Fatal("after a restart: ", err)
	}
	for i := range first {
		for _, name := range slices.Sorted(maps.Keys(first[i].Digests)) {
			if first[i].Digests[name] != second[i].Digests[name] {
				t.Errorf("after a restart, variable %q ends differently on rank %d; is all of the program's state protected?", name, i)
			}
		}
	}
}
