package mpi_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	jobs "github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/mpi"
)

func TestSub(t *testing.T) {
	job(t, 5, "", func(ctx context.Context, w *mpi.Comm) {
		var calls sync.WaitGroup
		for _, ranks := range [][]int{{3, 0, 2}, {0, 1}, {2, 1, 0, 3}, {1}} { // Rank 4 takes no part.
			if !slices.Contains(ranks, w.Rank()) {
				fails(errorOf(w.Sub(ctx, ranks)), "is not listed")
				continue
			}
			calls.Go(func() {
				sub := must(w.Sub(ctx, ranks))
				equal(must(mpi.AllgatherValue(ctx, sub, w.Rank())), ranks)
				equal(must(sub.Sub(ctx, []int{sub.Rank()})).Size(), 1)
				check(sub.Close())
			})
		}
		calls.Wait()
		fails(errorOf(w.Sub(ctx, []int{w.Rank(), 5})), "rank 5 is out of range")
		fails(errorOf(w.Sub(ctx, []int{w.Rank(), w.Rank()})), "is listed twice")
		if w.Rank() < 2 {
			fails(errorOf(w.Sub(ctx, []int{w.Rank(), 1 - w.Rank()})), "in different orders")
		}
		check(mpi.Barrier(ctx, w))
	})
}

func TestIntoChecksItsCounts(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		one, buf := []int{w.Rank()}, make([]int, 3)
		for want, counts := range map[string][]int{
			"mpi.AllgathervInto: wrong counts: recvCounts has 1 entries": {1},
			"recvCounts[1] is -1":                          {1, -1},
			"recv has 3 elements, but the block of rank 1": {1, 3},
			"send has 1 elements, but recvCounts":          {0, 0},
		} {
			fails(mpi.AllgathervInto(ctx, w, one, buf, counts), want)
		}
		fails(mpi.AlltoallvInto(ctx, w, buf, []int{1, 1}, buf, []int{0, 0}), "sends itself 1 elements, but expects 0")
		buf = []int{w.Rank(), w.Rank(), 7}
		check(mpi.AllgathervInto(ctx, w, buf[w.Rank():][:1], buf, []int{1, 1}))
		equal(buf, []int{0, 1, 7})
		check(mpi.AllgathervInto(ctx, w, make([]struct{}, 2), make([]struct{}, 4), []int{2, 2}))
	})
}

func TestSafeRecvValueLetsASnapshotBeTaken(t *testing.T) {
	tool := &tool{dir: t.TempDir()}
	job(t, 2, "checkpoint_dir="+tool.dir, func(ctx context.Context, w *mpi.Comm) {
		must(mpi.Protect(ctx, w))
		if w.Rank() == 1 {
			got, _, err := mpi.SafeRecvValue[string](ctx, w, 0, 0)
			equal(must(got, err), "after the snapshot")
			return
		}
		taken := make(chan error, 1)
		tool.ask(jobs.Request{Snapshot: true})
		go func() { taken <- tool.outcome() }()
		for len(taken) == 0 {
			check(mpi.SafePoint(ctx, w))
			runtime.Gosched()
		}
		check(<-taken)
		check(mpi.SendValue(ctx, w, "after the snapshot", 1, 0))
	}, mpi.FreeCut())
}

func TestValuesScatteredAndSentWithoutBlocking(t *testing.T) {
	job(t, 3, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		words := [][]string{{"a"}, {"b", "c"}, {"d"}}
		mine := must(mpi.ScatterValue(ctx, w, words, 1))
		equal(mine, words[w.Rank()])
		want := []string{"rank 1 had no value", "vs has 2 values", "rank 1 had no value"}[w.Rank()]
		fails(errorOf(mpi.ScatterValue(ctx, w, words[:2], 1)), want)

		long := []string{strings.Repeat("word", 1<<17)}
		if w.Rank() == 0 {
			sending := mpi.IsendValue(ctx, w, long, 1, 4)
			clear(long)
			must(sending.Wait())
		} else if w.Rank() == 1 {
			got, status, err := mpi.SafeRecvValue[[]string](ctx, w, mpi.AnySource, 4)
			check(err)
			equal(status, mpi.Status{Source: 0, Tag: 4, Count: 1})
			equal(got, long)
		}
		fails(errorOf(mpi.IsendValue(ctx, w, func() {}, 0, 0).Wait()), "mpi.IsendValue: ")
	}, mpi.FreeCut())
}
