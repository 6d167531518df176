package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/testjob"
	jobs "github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/mpi"
)

// everyMix runs three ranks over each btl, and over both at once.
func everyMix(t *testing.T, b body) {
	t.Run("shm", func(t *testing.T) { job(t, 3, "btl=shm btl_shm_ring_size=16k", b) })
	t.Run("tcp", func(t *testing.T) { job(t, 3, "btl=tcp", b) })
	t.Run("both", func(t *testing.T) {
		var log strings.Builder
		if err := jobOn(t, []string{"a", "a", "b"}, &log, "", b); err != nil || log.Len() > 0 {
			t.Fatal(err, &log)
		}
	})
}

// withWindow gives f a window of n elements on each rank. Rank 0's are from Alloc, and the others' from the heap.
func withWindow[T any](ctx context.Context, c *mpi.Comm, n int, f func(w *mpi.Window[T], mem []T)) {
	mem := make([]T, n)
	if c.Rank() == 0 {
		mem = must(mpi.Alloc[T](c, n))
		defer func() { check(mpi.Free(c, mem)) }()
	}
	w := must(mpi.NewWindow(ctx, c, mem))
	f(w, mem)
	check(w.Close(ctx))
}

func together(goroutines int, f func()) {
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(f)
	}
	wg.Wait()
}

// In each round every rank writes a range of one other's memory. All ranks follow that in a serial model.
func TestWindowAgainstModel(t *testing.T) {
	everyMix(t, func(ctx context.Context, c *mpi.Comm) {
		const n = 270_000 // This is more than the longest frame of any btl.
		model := [][]int64{make([]int64, n), make([]int64, n), make([]int64, n)}
		random := rand.New(rand.NewPCG(1, 2))
		thrice := func(dst, a, b []int64) {
			for i := range dst {
				dst[i] = 3*a[i] + b[i]
			}
		}
		withWindow(ctx, c, n, func(w *mpi.Window[int64], mem []int64) {
			for round := range 16 {
				length := []int{round / 8, 129, 9000, n - 1}[round%4]
				offset, op := random.IntN(n-length+1), []mpi.Op[int64]{nil, mpi.Sum[int64], thrice, mpi.Xor[int64]}[round/4]
				for origin := range 3 {
					target, src := (origin+round)%3, make([]int64, length)
					for i := range src {
						src[i] = int64(i*round + origin)
					}
					if part := model[target][offset:][:length]; op == nil {
						copy(part, src)
					} else {
						op(part, part, src)
					}
					if origin == c.Rank() && op == nil {
						check(w.Put(ctx, src, target, offset))
					} else if origin == c.Rank() {
						check(w.Accumulate(ctx, src, target, offset, op))
					}
					clear(src)
				}
				check(w.Fence(ctx))
				next, previous := (c.Rank()+1)%3, (c.Rank()+2)%3
				a, b := make([]int64, length), make([]int64, length)
				request := w.Iget(ctx, a, next, offset)
				check(w.Get(ctx, b, previous, offset))
				must(request.Wait())
				equal([]bool{
					slices.Equal(mem, model[c.Rank()]),
					slices.Equal(a, model[next][offset:][:length]), slices.Equal(b, model[previous][offset:][:length]),
				}, []bool{true, true, true})
				check(w.Fence(ctx))
			}
		})
	})
}

func addByHand[T mpi.Integer](dst, a, b []T) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func loseNoUpdate[T mpi.Integer](ctx context.Context, c *mpi.Comm) {
	const rounds, goroutines = 12, 2
	withWindow(ctx, c, 3, func(w *mpi.Window[T], mem []T) {
		together(goroutines, func() {
			for i := range 2 * rounds {
				target := i % 2
				old := must(mpi.FetchAdd(ctx, w, target, 1, 3))
				check(w.Accumulate(ctx, []T{0, 1, 0}, target, 0, mpi.Sum))
				check(w.Accumulate(ctx, []T{0, 1, 0}, target, 0, addByHand))
				for guess := old + 1; guess != old; {
					guess, old = old, must(mpi.CompareAndSwap(ctx, w, target, 1, old, old-1))
				}
			}
		})
		check(w.Fence(ctx))
		if total := 4 * rounds * goroutines * c.Size(); c.Rank() < 2 {
			equal(mem, []T{0, T(total), 0})
		}
	})
}

func TestWindowAtomicsLoseNoUpdate(t *testing.T) {
	everyMix(t, func(ctx context.Context, c *mpi.Comm) {
		loseNoUpdate[int8](ctx, c)
		loseNoUpdate[uint16](ctx, c)
		loseNoUpdate[int32](ctx, c)
		loseNoUpdate[int](ctx, c)
	})
}

// The ranks that map a counter keep changing it for as long as the one that does not.
func TestWindowAtomicsMixTheirWays(t *testing.T) {
	everyMix(t, func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 2, func(w *mpi.Window[int], mem []int) {
			added := 0
			for ; added < 200 || c.Rank() < 2 && must(mpi.FetchAdd(ctx, w, 0, 1, 0)) == 0; added++ {
				must(mpi.FetchAdd(ctx, w, 0, 0, 1))
				if added%64 == 0 {
					runtime.Gosched()
				}
			}
			if c.Rank() == 2 {
				must(mpi.FetchAdd(ctx, w, 0, 1, 1))
			}
			if total := must(mpi.AllreduceValue(ctx, c, added, mpi.Sum)); c.Rank() == 0 {
				equal(mem[0], total)
			}
		})
	})
}

func TestWindowOfLargeElements(t *testing.T) {
	type row [9000]int32 // It is longer than a frame of the small ring.
	everyMix(t, func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 2, func(w *mpi.Window[row], mem []row) {
			for target := range c.Size() {
				check(w.Accumulate(ctx, []row{{1}, {8999: 2}}, target, 0, func(dst, a, b []row) {
					for i := range dst {
						mpi.Sum(dst[i][:], a[i][:], b[i][:])
					}
				}))
			}
			check(w.Fence(ctx))
			equal(slices.Equal(mem, []row{{3}, {8999: 6}}), true)
		})
		withWindow(ctx, c, 1, func(w *mpi.Window[mpi.Loc[float32]], mem []mpi.Loc[float32]) {
			check(w.Accumulate(ctx, []mpi.Loc[float32]{{float32(c.Rank() % 2), c.Rank()}}, 2, 0, mpi.MaxLoc))
			check(w.Fence(ctx))
			if c.Rank() == 2 {
				equal(mem[0], mpi.Loc[float32]{Value: 1, Index: 1})
			}
		})
	})
}

// The lock on one rank guards a count there, and its copy on another.
func TestWindowLocksLoseNoUpdate(t *testing.T) {
	const rounds, goroutines = 30, 2
	everyMix(t, func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 2, func(w *mpi.Window[int], mem []int) {
			together(goroutines, func() {
				count, other := []int{0}, []int{0}
				for i := range 2 * rounds {
					target := i % 2
					check(w.Lock(ctx, target))
					check(w.Get(ctx, count, target, 0))
					count[0]++
					check(errors.Join(w.Put(ctx, count, target, 0), w.Put(ctx, count, 2, target), w.Unlock(ctx, target)))
					check(w.RLock(ctx, target))
					check(errors.Join(w.Get(ctx, count, target, 0), w.Get(ctx, other, 2, target), w.Unlock(ctx, target)))
					equal(count, other)
				}
			})
			check(w.Fence(ctx))
			equal(mem[0], rounds*goroutines*c.Size())
		})
	})
}

// The flag is in mapped memory, which the race detector does not watch, and it orders accesses to the heap.
// So this test means something only under -race.
func TestWindowOrderIsSeenByTheRaceDetector(t *testing.T) {
	job(t, 2, "btl=shm", func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 1, func(w *mpi.Window[int], mem []int) {
			if c.Rank() == 0 {
				check(errors.Join(w.Put(ctx, []int{7}, 1, 0), w.Flush(ctx)))
				must(mpi.FetchAdd(ctx, w, 0, 0, 1))
				return
			}
			for must(mpi.FetchAdd(ctx, w, 0, 0, 0)) == 0 {
				runtime.Gosched()
			}
			equal(mem[0], 7)
		})
	})
}

func TestWindowLockIsSharedAndCancelled(t *testing.T) {
	everyMix(t, func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 1, func(w *mpi.Window[int], _ []int) {
			check(w.RLock(ctx, 0))
			check(mpi.Barrier(ctx, c))
			if c.Rank() != 2 {
				check(w.Unlock(ctx, 0))
				brief, cancel := context.WithTimeout(ctx, 5e6)
				defer cancel()
				equal(w.Lock(brief, 0), context.DeadlineExceeded)
			}
			check(mpi.Barrier(ctx, c))
			if c.Rank() == 2 {
				fails(w.Close(ctx), "holds the lock on rank 0")
				fails(mpi.SafePoint(ctx, c), "lock is held at a safe point")
				check(w.Unlock(ctx, 0))
			}
			check(errors.Join(w.Lock(ctx, 0), w.Unlock(ctx, 0), mpi.SafePoint(ctx, c)))
		})
	})
}

func TestWindowNeedsNoCallFromItsTarget(t *testing.T) {
	everyMix(t, func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 2, func(w *mpi.Window[int64], mem []int64) {
			if c.Rank() == 2 {
				for target := range 2 {
					check(errors.Join(w.Lock(ctx, target), w.Put(ctx, []int64{7}, target, 1), w.Unlock(ctx, target)))
					must(mpi.FetchAdd(ctx, w, target, 0, 1))
				}
				return
			}
			for atomic.LoadInt64(&mem[0]) == 0 {
				runtime.Gosched()
			}
			equal(mem[1], 7)
		})
	})
}

func TestWindowOverAllocIsDirect(t *testing.T) {
	job(t, 2, "btl=shm", func(ctx context.Context, c *mpi.Comm) {
		mem := must(mpi.Alloc[int](c, 3000))
		w := must(mpi.NewWindow(ctx, c, mem[1000:1002]))
		fails(mpi.Free(c, mem), "is in a window")
		check(w.Put(ctx, []int{5, 6}, 1-c.Rank(), 0))
		got := make([]int, 2)
		equal(w.Iget(ctx, got, 1-c.Rank(), 0), w.Iget(ctx, nil, 0, 0)) // Neither has anything left to do.
		equal(got, []int{5, 6})
		check(w.Close(ctx))
		equal(mem[999:1003], []int{0, 5, 6, 0})
		check(mpi.Free(c, mem))
	})
}

func TestWindowMisuse(t *testing.T) {
	for _, settings := range []string{"btl=shm mpi_check=true", "btl=tcp"} {
		job(t, 2, settings, func(ctx context.Context, c *mpi.Comm) {
			all := make([]int32, 8)
			w, two := must(mpi.NewWindow(ctx, c, all[2:][:2*c.Rank()+1])), []int32{1, 1}
			for _, offset := range []int{-1, 2, 4, 1 << 62, math.MaxInt, math.MinInt} {
				want := fmt.Sprintf("offset %d with length 2 is outside the window, which has length 3 on rank 1", offset)
				fails(w.Put(ctx, two, 1, offset), "mpi.Put: "+want)
				fails(w.Get(ctx, two, 1, offset), "mpi.Get: "+want)
				fails(errorOf(w.Iget(ctx, two, 1, offset).Wait()), "mpi.Iget: "+want)
				fails(w.Accumulate(ctx, two, 1, offset, mpi.Sum), "mpi.Accumulate: "+want)
				fails(errorOf(mpi.FetchAdd(ctx, w, 0, offset, 1)), "has length 1 on rank 0")
				fails(errorOf(mpi.CompareAndSwap(ctx, w, 0, offset, 0, 1)), "has length 1 on rank 0")
			}
			fails(w.Put(ctx, two, 2, 0), "target rank 2 is out of range")
			fails(w.Lock(ctx, -1), "target rank -1 is out of range")
			check(w.Lock(ctx, mpi.NoRank))
			check(w.RLock(ctx, mpi.NoRank))
			check(w.Put(ctx, two, mpi.NoRank, 0))
			check(w.Get(ctx, two, mpi.NoRank, 0))
			must(w.Iget(ctx, two, mpi.NoRank, 0).Wait())
			check(w.Accumulate(ctx, two, mpi.NoRank, 0, mpi.Sum))
			check(w.Unlock(ctx, mpi.NoRank))
			fails(errorOf(mpi.FetchAdd(ctx, w, mpi.NoRank, 0, 1)), "the target is NoRank")
			fails(w.Unlock(ctx, 1), "does not hold the lock on rank 1")
			fails(w.Accumulate(ctx, two, 1, 0, nil), "operator is nil")
			fails([]func(context.Context) error{w.Fence, w.Close}[c.Rank()](ctx), "some called Fence")
			check(w.Close(ctx))
			equal(all, make([]int32, 8))
			fails(w.Put(ctx, two, 1, 0), "closed")
			fails(w.Close(ctx), "closed")

			if c.Rank() == 0 {
				fails(errorOf(mpi.NewWindow(ctx, c, all)), "rank 0 passed int32, but rank 1 passed float32")
				fails(errorOf(mpi.NewWindow(ctx, c, all)), "on rank 1: element type string has pointers")
				fails(errorOf(mpi.NewWindow[complex128](ctx, c, nil)), "disagree on the type")
			} else {
				fails(errorOf(mpi.NewWindow[float32](ctx, c, nil)), "disagree on the type")
				fails(errorOf(mpi.NewWindow[string](ctx, c, nil)), "has pointers")
				fails(errorOf(mpi.NewWindow[struct{ Re, Im float64 }](ctx, c, nil)), "disagree on the type")
			}
			fails(errorOf(mpi.NewWindow[struct{}](ctx, c, nil)), "has no size")
			fails((*mpi.Window[int])(nil).Flush(ctx), "window is nil")
		})
	}
	err := jobOn(t, testjob.OneHost(1), new(strings.Builder), "", func(ctx context.Context, c *mpi.Comm) {
		check(must(mpi.NewWindow[int](ctx, c, nil)).Lock(ctx, 0))
	})
	fails(err, "returned while it held a window's lock")
}

func TestWindowWaitsAreShown(t *testing.T) {
	path := t.TempDir()
	job(t, 3, "checkpoint_dir="+path, func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 1, func(w *mpi.Window[int], _ []int) {
			if c.Rank() == 0 {
				check(w.Lock(ctx, 2))
			}
			check(mpi.Barrier(ctx, c))
			if c.Rank() == 1 {
				check(w.Lock(ctx, 2))
			}
			for shown := ""; c.Rank() == 0 && (!strings.Contains(shown, "for rank 2 to grant the lock on its window") ||
				!strings.Contains(shown, "in a window's Fence or Close")); {
				shown = fmt.Sprint(must(must(jobs.Find(framework.NewSettings(nil, nil), path)).Status(ctx)))
			}
			if c.Rank() < 2 {
				check(w.Unlock(ctx, 2))
			}
		})
	})
}

// Each rank adds to the others' memory in every step, and never flushes.
func TestWindowAcrossSnapshots(t *testing.T) {
	const steps = 300
	got := disturb(t, func(ctx context.Context, c *mpi.Comm, moment func()) (result string, err error) {
		withWindow(ctx, c, 1, func(w *mpi.Window[int], mem []int) {
			step := 0
			must(mpi.Protect(ctx, c, checkpoint.Replicated("step", &step), checkpoint.Local("sum", &mem[0])))
			for ; step < steps; step++ {
				if err = mpi.SafePoint(ctx, c); err != nil {
					return
				}
				if c.Rank() == 0 {
					moment()
				}
				if step%8 == 0 { // No rank may finish before rank 0 has asked for the stop.
					check(mpi.Barrier(ctx, c))
				}
				for target := range c.Size() {
					check(w.Accumulate(ctx, []int{step}, target, 0, mpi.Sum))
				}
			}
			check(w.Fence(ctx))
			result = fmt.Sprint(must(mpi.GatherValue(ctx, c, mem[0], 0)))
		})
		return result, err
	}, 4, func() int { return 3 }, func(*snapshot.Manifest) {})
	equal(got, fmt.Sprint(slices.Repeat([]int{3 * steps * (steps - 1) / 2}, 3)))
}

func TestWindowAcrossReconfiguration(t *testing.T) {
	tool := &tool{dir: t.TempDir()}
	job(t, 3, "btl=shm checkpoint_dir="+tool.dir, func(ctx context.Context, c *mpi.Comm) {
		withWindow(ctx, c, 1, func(w *mpi.Window[int], mem []int) {
			steps := 0
			for _, btl := range []string{"tcp", "shm"} {
				if c.Rank() == 0 {
					tool.ask(jobs.Request{Reopen: true, Settings: must(testjob.Parse([]string{"btl=" + btl}))})
				}
				for ; must(mpi.AllreduceValue(ctx, c, c.Transport((c.Rank()+1)%3) != btl, mpi.Or)); steps++ {
					for target := range c.Size() {
						must(mpi.FetchAdd(ctx, w, target, 0, 1))
						check(w.Accumulate(ctx, []int{1}, target, 0, mpi.Sum))
					}
					check(mpi.SafePoint(ctx, c))
				}
			}
			check(w.Fence(ctx))
			equal(mem[0], 2*3*steps)
		})
		if c.Rank() == 0 {
			check(tool.outcome())
		}
	})
}

func TestWindowCallsAllocateNothing(t *testing.T) {
	for _, settings := range []string{"btl=shm", "btl=tcp"} {
		job(t, 2, settings, func(ctx context.Context, c *mpi.Comm) {
			withWindow(ctx, c, 1, func(w *mpi.Window[int], _ []int) {
				buf := []int{1}
				calls := func() {
					for target := range 2 {
						check(errors.Join(w.Lock(ctx, target), w.Put(ctx, buf, target, 0), w.Flush(ctx)))
						check(errors.Join(w.Get(ctx, buf, target, 0), w.Accumulate(ctx, buf, target, 0, mpi.Max)))
						check(errors.Join(errorOf(mpi.FetchAdd(ctx, w, target, 0, 1)), w.Unlock(ctx, target)))
					}
				}
				for rank := range 2 {
					if c.Rank() == rank {
						equal(testing.AllocsPerRun(100, calls), 0)
					}
					check(w.Fence(ctx))
				}
			})
		})
	}
}
