// Package bootstraptest is the conformance suite for bootstrap components.
package bootstraptest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/testjob"
)

// Run checks a component in a job with one rank for each list of NAME=VALUE
// parameters, or in a job of one rank if there is none.
func Run(t *testing.T, c bootstrap.Component, ranks ...[]string) {
	t.Helper()
	testjob.Test(t, componentCases(c, ranks))
}

// Check runs the same cases as Run outside a test. It passes each case's outcome to report.
func Check(ctx context.Context, c bootstrap.Component, report func(name string, err error), ranks ...[]string) {
	testjob.Check(ctx, componentCases(c, ranks), report)
}

// RunModules is like Run, for a component whose ranks cannot be set up through parameters. It calls
// open to get the module of each of the job's size ranks.
func RunModules(t *testing.T, size int, open func(ctx context.Context, rank int) (bootstrap.Module, error)) {
	t.Helper()
	testjob.Test(t, cases(size, open))
}

func componentCases(c bootstrap.Component, ranks [][]string) []testjob.Case {
	if len(ranks) == 0 {
		ranks = [][]string{nil}
	}
	return cases(len(ranks), func(ctx context.Context, rank int) (bootstrap.Module, error) {
		modules, _, err := testjob.Open(ctx, bootstrap.Framework, c, ranks[rank])
		if err != nil {
			return nil, err
		}
		return modules.Modules[0].Module, nil
	})
}

func cases(size int, open func(ctx context.Context, rank int) (bootstrap.Module, error)) []testjob.Case {
	return []testjob.Case{{Name: "Job", Check: func(ctx context.Context) error {
		j := &job{ids: make([]bootstrap.Identity, size)}
		return testjob.Each(ctx, size, func(ctx context.Context, rank int) error {
			m, err := open(ctx, rank)
			if err != nil {
				return err
			}
			// The module is closed even after an error, and closing it twice must be safe.
			return errors.Join(j.run(ctx, m, rank), m.Close(), m.Close())
		})
	}}}
}

type job struct {
	ids     []bootstrap.Identity
	arrived atomic.Int32
}

func (j *job) run(ctx context.Context, m bootstrap.Module, rank int) error {
	id, err := m.Join(ctx)
	if err != nil {
		return err
	}
	j.ids[rank] = id
	if id.Rank != rank || id.Size != len(j.ids) || id.Job == "" || len(id.Secret) < 16 ||
		!slices.IsSorted(id.Local) || !slices.Contains(id.Local, rank) {
		return fmt.Errorf("the identity is %+v", id)
	}
	for round, size := range []int{5, 0, 20_000} {
		if err := j.exchange(ctx, m, id, round, size); err != nil {
			return err
		}
	}
	if _, err := m.Get(ctx, 0, "never-put"); !errors.Is(err, bootstrap.ErrNotFound) {
		return fmt.Errorf("a missing key gives %v, not ErrNotFound", err) //nolint:errorlint // it may be nil
	}
	for other, theirs := range j.ids {
		if theirs.Job != id.Job || !bytes.Equal(theirs.Secret, id.Secret) ||
			slices.Contains(id.Local, other) != slices.Equal(theirs.Local, id.Local) {
			return fmt.Errorf("rank %d has another job, secret or idea of the hosts", other)
		}
	}
	return m.Fence(ctx)
}

func (j *job) exchange(ctx context.Context, m bootstrap.Module, id bootstrap.Identity, round, size int) error {
	key := fmt.Sprint("key.", round)
	if err := m.Put(ctx, key, testjob.Pattern(id.Rank, size)); err != nil {
		return err
	}
	j.arrived.Add(1)
	if err := m.Fence(ctx); err != nil {
		return err
	}
	if int(j.arrived.Load()) < (round+1)*id.Size {
		return errors.New("the fence opened before all ranks had reached it")
	}
	for other := range id.Size {
		if value, err := m.Get(ctx, other, key); err != nil || !bytes.Equal(value, testjob.Pattern(other, size)) {
			return errors.Join(fmt.Errorf("the %d bytes that rank %d put came back wrong", size, other), err)
		}
	}
	return nil
}
