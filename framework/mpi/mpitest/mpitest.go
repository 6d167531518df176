// Package mpitest runs parallel programs inside a test: all ranks in one
// process, over the real components, where the race detector can see them.
//
// The test imports github.com/mca/mca/components, as a program does.
package mpitest

import (
	"context"
	"testing"

	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

// Run runs a job of n ranks, and fails the test if one of them returns an error or panics.
func Run(t testing.TB, n int, run func(ctx context.Context, world *mpi.Comm) error, opts ...mpi.Option) {
	t.Helper()
	if err := Try(t, n, run, opts...); err != nil {
		t.Fatal(err)
	}
}

// Try is Run for a job that may fail. It returns the error that ended the job.
// The other ranks' contexts are cancelled then. A job that stops after a
// snapshot gives mpi.ErrStopped.
func Try(t testing.TB, n int, run func(ctx context.Context, world *mpi.Comm) error, opts ...mpi.Option) error {
	t.Helper()
	rank := func(ctx context.Context, inProcess func(*config.Config)) error {
		return mpi.Run(ctx, run, append([]mpi.Option{inProcess}, opts...)...)
	}
	return testjob.Job(t.Context(), testjob.OneHost(n), t.Output(), rank)
}
