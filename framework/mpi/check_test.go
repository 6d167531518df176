package mpi_test

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

func TestCheckComparesTheTypesOfMessages(t *testing.T) {
	const mismatch = "the types differ: rank 0 sent int64 with tag 3, and rank 1 receives float64"
	for _, length := range []int{1, 1 << 16} {
		job(t, 2, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
			ints, floats := make([]int64, length), make([]float64, length)
			if w.Rank() == 0 {
				for range 5 {
					check(mpi.Send(ctx, w, ints, 1, 3))
				}
				check(errorOf(mpi.Isend(ctx, w, ints, 1, 3).Wait()))
				fails(errorOf(mpi.Sendrecv(ctx, w, ints, 1, 3, make([]int64, length), 1, 4)), "rank 1 sent float64")
				check(mpi.SendValue(ctx, w, 1.5, 1, 5))
				return
			}
			fails(errorOf(mpi.Recv(ctx, w, floats, 0, 3)), mismatch)
			fails(errorOf(mpi.Recv(ctx, w, floats, mpi.AnySource, mpi.AnyTag)), mismatch)
			_, _, err := mpi.RecvSlice[float64](ctx, w, 0, 3)
			fails(err, mismatch)
			r := mpi.Irecv(ctx, w, floats, 0, 3)
			fails(mpi.WaitAll(r), mismatch)
			fails(errorOf(r.Wait()), mismatch)
			fails(errorOf(mpi.SafeRecv(ctx, w, floats, 0, 3)), mismatch)
			_, _, err = mpi.RecvValue[int64](ctx, w, 0, 3)
			fails(err, "receives an encoded value")
			fails(errorOf(mpi.Sendrecv(ctx, w, floats, 0, 4, floats, 0, 3)), mismatch)
			fails(errorOf(mpi.Recv(ctx, w, make([]int8, 99), 0, 5)), "sent an encoded value")
		}, mpi.FreeCut())
	}
}

func TestCheckPassesEqualSignaturesInAnyOrder(t *testing.T) {
	job(t, 1, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		type point struct{ X, Y float64 }
		first, second := mpi.Irecv(ctx, w, []point{{}}, 0, 0), mpi.Irecv(ctx, w, []int{0, 0}, 0, 0)
		// The two messages have the same bytes.
		check(mpi.Send(ctx, w, []complex128{0}, 0, 0))
		check(mpi.Send(ctx, w, [][2]int64{{}}, 0, 0))
		check(mpi.WaitAll(second, first))
	})
}

func TestCheckOnlyWarnsOfBytes(t *testing.T) {
	var log strings.Builder
	err := jobOn(t, testjob.OneHost(1), &log, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		for range 2 {
			check(mpi.Send(ctx, w, []float32{1}, 0, 0))
			must(mpi.Recv(ctx, w, make([]byte, 4), 0, 0))
		}
	})
	if err != nil || strings.Count(log.String(), "sent=float32 received=uint8") != 1 {
		t.Fatal(err, &log)
	}
}

func TestCheckComparesTheTypesOfCollectives(t *testing.T) {
	job(t, 2, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		if w.Rank() == 0 {
			disagreeOnType[int32](ctx, w)
		} else {
			disagreeOnType[float32](ctx, w)
		}
		check(mpi.Barrier(ctx, w))
	})
}

func disagreeOnType[T mpi.Number](ctx context.Context, w *mpi.Comm) {
	const want = "ranks disagree on the type"
	fails(mpi.Bcast(ctx, w, []T{1}, 0), want)
	fails(errorOf(mpi.AllreduceValue(ctx, w, T(1), mpi.Sum)), want)
	fails(errorOf(mpi.Alltoallv(ctx, w, [][]T{{1}, {}})), want)
	fails(errorOf(mpi.NewSharedArray[T](ctx, w, 1)), want)
}

func TestNoSnapshotWhileAnOperatorRuns(t *testing.T) {
	job(t, 2, "coll=tuned checkpoint_verbose=error checkpoint_dir="+t.TempDir(), func(ctx context.Context, w *mpi.Comm) {
		c := must(w.Dup(ctx))
		must(mpi.Protect(ctx, w))
		inside, release := make(chan struct{}), make(chan struct{})
		var wg sync.WaitGroup
		wg.Go(func() {
			must(mpi.AllreduceValue(ctx, c, 1, func(_, _, _ []int) {
				close(inside)
				<-release
			}))
		})
		<-inside
		fails(mpi.Checkpoint(ctx, w), "another goroutine is in a collective")
		close(release)
		wg.Wait()
		check(mpi.Checkpoint(ctx, w))
	})
}

func TestNoSnapshotAcrossTheCollectiveOfAClosedCommunicator(t *testing.T) {
	job(t, 2, "checkpoint_verbose=error checkpoint_dir="+t.TempDir(), func(ctx context.Context, w *mpi.Comm) {
		early := must(w.Dup(ctx))
		must(mpi.Protect(ctx, w))
		for _, c := range []*mpi.Comm{early, must(w.Dup(ctx))} {
			if w.Rank() == 0 {
				check(mpi.Bcast(ctx, c, []int{1}, 0))
				check(c.Close())
			}
			fails(mpi.Checkpoint(ctx, w), "rank 0 did a collective before its safe point")
			if w.Rank() == 1 {
				check(mpi.Bcast(ctx, c, []int{0}, 0))
			}
			check(mpi.Checkpoint(ctx, w))
		}
	})
}

func TestRecvSliceOfElementsOfNoSize(t *testing.T) {
	job(t, 1, "", func(ctx context.Context, w *mpi.Comm) {
		check(mpi.Send(ctx, w, []struct{}{{}}, 0, 0))
		got, s, err := mpi.RecvSlice[struct{}](ctx, w, 0, 0)
		if err != nil || len(got) != s.Count {
			t.Error(got, s, err)
		}
	})
}

// bytesAllocated returns what the whole process allocates while f runs.
func bytesAllocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestVaryingCollectivesAllocateOnlyTheirResults(t *testing.T) {
	const block = 4 << 20
	send := [][]byte{make([]byte, block), make([]byte, block)}
	for _, settings := range []string{"coll=tuned", "coll=shm"} {
		got := bytesAllocated(func() {
			job(t, 2, settings, func(ctx context.Context, w *mpi.Comm) {
				must(mpi.Alltoallv(ctx, w, send))
				must(mpi.Scatterv(ctx, w, send, 0))
			})
		})
		if got > 7*block {
			t.Errorf("%s: results of %d bytes took %d", settings, 6*block, got)
		}
	}
}
