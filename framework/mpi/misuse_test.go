package mpi_test

import (
	"context"
	"testing"
	"time"

	"github.com/mca/mca/framework/mpi"
)

func TestMisuseIsNamed(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		one, three := make([]int, 1), make([]int, 3)
		fails(mpi.Send(ctx, w, one, 2, 0), "destination rank 2 is out of range")
		fails(mpi.Send(ctx, w, one, mpi.AnySource, 0), "out of range")
		fails(errorOf(mpi.Recv(ctx, w, one, -1, 0)), "source rank -1 is out of range")
		fails(errorOf(mpi.Irecv(ctx, w, one, 0, -1).Wait()), "tag -1 is out of range")
		fails(mpi.Send(ctx, w, one, 0, 1<<31), "tag 2147483648 is out of range")
		fails(mpi.Send(ctx, w, one, 0, mpi.AnyTag), "only a receive")
		fails(mpi.Bcast(ctx, w, one, 2), "root rank 2 is out of range")

		fails(mpi.Send(ctx, w, []string{"a"}, 0, 0), "element type string has pointers")
		fails(mpi.Bcast(ctx, w, []struct{ P [1]*int }{}, 0), "has pointers")
		fails(errorOf(mpi.Alloc[[]int](w, 1)), "has pointers")
		fails(errorOf(mpi.AllreduceValue(ctx, w, "a", func(_, _, _ []string) {})), "has pointers")

		fails(mpi.Allreduce(ctx, w, one, three, mpi.Sum), "wrong buffer length: recv has 3 elements, but needs the 1")
		fails(mpi.Allgather(ctx, w, one, three), "recv has 3 elements, but needs 2")
		fails(mpi.Alltoall(ctx, w, three, three), "multiple of the 2 ranks")
		fails(errorOf(mpi.Scatterv(ctx, w, [][]int{one}, 0)), "send has 1 slices")
		fails(errorOf(mpi.Alltoallv(ctx, w, make([][]int, 2+w.Rank()))), "wrong buffer length")
		fails(mpi.Allreduce(ctx, w, one, one, nil), "operator is nil")

		check(mpi.Send(ctx, w, make([]byte, 12), w.Rank(), 0))
		fails(errorOf(mpi.Recv(ctx, w, three, w.Rank(), 0)), "12 bytes, which is not a whole number of 8-byte elements")

		dup := must(w.Dup(ctx))
		check(dup.Close())
		fails(mpi.Send(ctx, dup, one, 0, 0), "communicator is closed")
		fails(mpi.Barrier(ctx, dup), "communicator is closed")
		fails(dup.Close(), "communicator is closed")
		fails(w.Close(), "cannot be closed")
		fails(mpi.Barrier(ctx, nil), "communicator is nil")

		buf := must(mpi.Alloc[int](w, 100))
		pending := mpi.Irecv(ctx, w, buf[50:], w.Rank(), 0)
		fails(mpi.Free(w, buf), "transfer to or from the buffer is pending")
		check(mpi.Send(ctx, w, one, w.Rank(), 0))
		must(pending.Wait())
		check(mpi.Free(w, buf))
		fails(mpi.Free(w, buf), "double free")
		fails(mpi.Free(w, three), "is not the start of one")

		equal(must(mpi.AllreduceValue(ctx, w, 1, mpi.Sum)), 2) // None of that did any harm.
	})
}

func TestCancelledCollectiveBreaksItsCommunicator(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		dup := must(w.Dup(ctx))
		if w.Rank() == 0 {
			brief, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			is(mpi.Barrier(brief, dup), context.DeadlineExceeded)
			fails(mpi.Barrier(ctx, dup), "broken, because an earlier Barrier failed")
		}
		check(mpi.Barrier(ctx, w))
	})
}

func TestRanksThatDisagree(t *testing.T) {
	job(t, 3, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		odd, buf := w.Rank()%2, make([]int, 2)
		if odd == 1 {
			fails(mpi.Barrier(ctx, w), "rank 1 called Barrier, but rank 0 called Bcast")
		} else {
			fails(mpi.Bcast(ctx, w, buf, 0), "but rank 1 called Barrier")
		}
		fails(mpi.Bcast(ctx, w, buf, odd), "root 1")
		fails(mpi.Allreduce(ctx, w, buf[odd:], buf[odd:], mpi.Sum), "length 1")
		fails(mpi.Gather(ctx, w, buf, buf, 0), "wrong buffer length")
		check(mpi.Barrier(ctx, w))
	})
	for _, settings := range []string{"coll=tuned", "coll=shm"} {
		job(t, 2, settings, func(ctx context.Context, w *mpi.Comm) {
			buf := make([]int, 1+w.Rank())
			fails(mpi.Allreduce(ctx, w, buf, buf, mpi.Sum), "ranks disagree")
		})
	}
}
