package mpi_test

import (
	"context"
	"testing"

	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/mpi/mpitest"
)

// bothEnds has one goroutine play two ranks, so a benchmark measures the code and no traffic between caches.
func bothEnds(t testing.TB, run func(ctx context.Context, first, second *mpi.Comm) error) {
	lent, done := make(chan *mpi.Comm), make(chan struct{})
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			lent <- world
			<-done
			return nil
		}
		defer close(done)
		return run(ctx, world, <-lent)
	})
}

func repeat(b *testing.B, step func(ctx context.Context, first, second *mpi.Comm) error) {
	bothEnds(b, func(ctx context.Context, first, second *mpi.Comm) (err error) {
		for err == nil && b.Loop() {
			err = step(ctx, first, second)
		}
		return err
	})
}

func BenchmarkSendRecv(b *testing.B) {
	buf := make([]byte, 8)
	repeat(b, func(ctx context.Context, first, second *mpi.Comm) error {
		if err := mpi.Send(ctx, first, buf, 1, 0); err != nil {
			return err
		}
		_, err := mpi.Recv(ctx, second, buf, 0, 0)
		return err
	})
}

func BenchmarkWindow(b *testing.B) {
	buf, sends, recvs := make([]byte, 8), make([]mpi.Request, 64), make([]mpi.Request, 64)
	repeat(b, func(ctx context.Context, first, second *mpi.Comm) error {
		for i := range sends {
			recvs[i], sends[i] = mpi.Irecv(ctx, second, buf, 0, 0), mpi.Isend(ctx, first, buf, 1, 0)
		}
		if err := mpi.WaitAll(sends...); err != nil {
			return err
		}
		return mpi.WaitAll(recvs...)
	})
}

func BenchmarkBcast(b *testing.B) {
	buf := make([]byte, 8)
	repeat(b, func(ctx context.Context, first, second *mpi.Comm) error {
		if err := mpi.Bcast(ctx, first, buf, 0); err != nil {
			return err
		}
		return mpi.Bcast(ctx, second, buf, 0)
	})
}
