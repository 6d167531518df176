package mpi_test

import (
	"context"
	"testing"

	"github.com/mca/mca/framework/mpi"
)

// A rank takes each communicator's lock as it ends, so a collective that kept it would hang the job.
func TestPanickingOperatorUnlocksItsCommunicator(t *testing.T) {
	broken := func(_, _, _ []int) { panic("in the operator") }
	panics := func(call func() error) {
		defer func() { equal(recover(), any("in the operator")) }()
		check(call())
	}
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		panics(func() error { return mpi.Allreduce(ctx, w, []int{1}, []int{0}, broken) })
		panics(func() error { return errorOf(mpi.AllreduceValue(ctx, w, 1, broken)) })
		equal(must(mpi.AllreduceValue(ctx, w, 1, mpi.Sum)), 2)
	})
}
