package mpi_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/testjob"
	jobs "github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/params"
)

// untouched is in the cells that nothing has filled.
const untouched = -1

// modelBlock returns a rank's slice of the array whose cells count up from first: without its ghosts filled, and with.
func modelBlock(box checkpoint.Box, periodic []bool, first int32) (bare, filled []int32) {
	bare, filled = make([]int32, box.Len()), make([]int32, box.Len())
	strides := box.Strides()
	for i := range bare {
		cell, inside, exists := 0, true, true
		for d, extent := range box.Shape {
			local := i/strides[d]%(box.Size[d]+2*box.Ghost[d]) - box.Ghost[d]
			global := box.Start[d] + local
			if d < len(periodic) && periodic[d] && extent > 0 {
				global = (global%extent + extent) % extent
			}
			inside, exists = inside && local >= 0 && local < box.Size[d], exists && global >= 0 && global < extent
			cell = cell*extent + global
		}
		bare[i], filled[i] = untouched, untouched
		if exists {
			filled[i] = first + int32(cell)
		}
		if inside {
			bare[i] = filled[i]
		}
	}
	return bare, filled
}

// randomBox deals the ranks out to 1 to 4 dimensions, and returns a block of an array that may have further ones.
func randomBox(r *rand.Rand, w *mpi.Comm) (g *mpi.Grid, box checkpoint.Box, periodic []bool) {
	shape := make([]int, 1+r.IntN(4))
	dims := slices.Repeat([]int{1}, max(len(shape)-r.IntN(4)/3, 1))
	for rest, factor := w.Size(), 2; rest > 1; factor++ {
		for ; rest%factor == 0; rest /= factor {
			dims[r.IntN(len(dims))] *= factor
		}
	}
	for d := range shape {
		shape[d] = []int{0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 6, 7, 8, 9, 10, 11}[r.IntN(16)]
	}
	for range dims {
		periodic = append(periodic, r.IntN(2) == 0)
	}
	g = must(mpi.NewGrid(w, dims, periodic))
	box = must(g.Box(r.IntN(10/len(shape)+1), shape...))
	if r.IntN(4) == 0 {
		box.Ghost[r.IntN(len(shape))] = r.IntN(4)
	}
	return g, box, periodic
}

func sameCells(got, want []int32, box checkpoint.Box) {
	if !slices.Equal(got, want) {
		panic(fmt.Sprintf("in %+v got %.300s, want %.300s", box, fmt.Sprint(got), fmt.Sprint(want)))
	}
}

// exchangeRandomHalo has two exchanges under way beside a blocking one, and another collective.
func exchangeRandomHalo(ctx context.Context, w *mpi.Comm, r *rand.Rand) {
	g, box, periodic := randomBox(r, w)
	var data, want [3][]int32
	for i := range data {
		data[i], want[i] = modelBlock(box, periodic, int32(i<<20))
	}
	first, second := mpi.IexchangeHalo(ctx, g, data[0], box), mpi.IexchangeHalo(ctx, g, data[1], box)
	equal(must(mpi.AllreduceValue(ctx, w, 1, mpi.Sum)), w.Size())
	check(mpi.ExchangeHalo(ctx, g, data[2], box))
	check(mpi.WaitAll(second, first))
	for i := range data {
		sameCells(data[i], want[i], box)
	}
}

func TestHalosAgreeWithTheirModel(t *testing.T) {
	for n, settings := range map[int]string{1: "", 2: "btl=tcp", 3: "mpi_check=true", 4: "btl=tcp", 6: "", 8: ""} {
		job(t, n, settings, func(ctx context.Context, w *mpi.Comm) {
			var goroutines sync.WaitGroup
			for i := range 2 {
				c, r := must(w.Dup(ctx)), rand.New(rand.NewPCG(uint64(n), uint64(i)))
				goroutines.Go(func() {
					for range 15 {
						exchangeRandomHalo(ctx, c, r)
					}
				})
			}
			goroutines.Wait()
		})
	}
}

// Rank 0 makes no call between its start and its wait, and rank 1 says that it has finished through no message.
func TestALargeHaloMovesWhileTheProgramComputes(t *testing.T) {
	for _, settings := range []string{"btl=shm", "btl=tcp"} {
		finished, periodic := make(chan struct{}), []bool{false, true}
		job(t, 2, settings, func(ctx context.Context, w *mpi.Comm) {
			g := must(mpi.NewGrid(w, []int{1, 2}, periodic))
			box := must(g.Box(1, 20_000, 4))
			data, want := modelBlock(box, periodic, 0)
			r := mpi.IexchangeHalo(ctx, g, data, box)
			if w.Rank() == 0 {
				<-finished
			}
			must(r.Wait())
			if w.Rank() == 1 {
				close(finished)
			}
			sameCells(data, want, box)
		})
	}
}

func TestViewsAndHalosAllocateNothing(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		g := must(mpi.NewGrid(w, []int{1, 2}, []bool{true, true}))
		box := must(g.Box(1, 4, 8))
		data := make([]float64, box.Len())
		step := func() {
			check(mpi.ExchangeHalo(ctx, g, data, box))
			must(mpi.IexchangeHalo(ctx, g, data, box).Wait())
			r := mpi.IrecvView(ctx, w, mpi.Strided(data, 0, 6, 1, 6), other(w), 0)
			check(mpi.SendView(ctx, w, mpi.Subarray(data, []int{6, 6}, []int{0, 2}, []int{6, 1}), other(w), 0))
			must(r.Wait())
		}
		for range 200 + 51*w.Rank() {
			step()
		}
		if w.Rank() == 0 { // The count includes rank 1's allocations.
			equal(testing.AllocsPerRun(50, step), 0)
		}
	})
}

func TestBoxes(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		g := must(mpi.NewGrid(w, []int{1, 2}, nil))
		box := must(g.Box(1, 4, 5, 2))
		equal(box, checkpoint.Box{
			Shape: []int{4, 5, 2}, Start: []int{0, 3 * w.Rank(), 0}, Size: []int{4, 3 - w.Rank(), 2}, Ghost: []int{1, 1, 0},
		})
		row := 10 - 2*w.Rank()
		equal(box.Strides(), []int{row, 2, 1})
		equal([]int{box.Index(-1, -1, 0), box.Index(0, 0, 1), box.Len()}, []int{0, row + 3, 6 * row})

		fails(errorOf(g.Box(1, 4)), "the shape [4] has fewer dimensions than the grid [1 2]")
		fails(errorOf(g.Box(-1, 4, 4)), "ghosts [-1 -1] are out of range")
		fails(errorOf(g.Box(0, 4, -4)), "-4 is out of range")
		fails(errorOf(g.Box(0, 1<<40, 1<<40)), "too many cells")
		data := make([]int, box.Len())
		fails(mpi.ExchangeHalo(ctx, g, data[1:], box), "mpi.ExchangeHalo: wrong buffer length")
		fails(mpi.WaitAll(mpi.IexchangeHalo(ctx, g, make([]*int, box.Len()), box)), "mpi.IexchangeHalo: element type *int")
		fails(mpi.ExchangeHalo(ctx, nil, data, box), "the grid is nil")
		check(mpi.ExchangeHalo(ctx, g, data, box))
		box.Start[1] = 1
		fails(mpi.ExchangeHalo(ctx, g, data, box), "make it with Grid.Box")
	})
}

func TestHalosThatDisagree(t *testing.T) {
	exchange := func(ctx context.Context, w *mpi.Comm, ghost int) error {
		g := must(mpi.NewGrid(w, []int{2}, nil))
		box := must(g.Box(ghost, 8))
		return mpi.ExchangeHalo(ctx, g, make([]int, box.Len()), box)
	}
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		c := must(w.Dup(ctx))
		fails(exchange(ctx, c, 1+w.Rank()), "ranks disagree on the length")
		fails(mpi.Barrier(ctx, c), "an earlier ExchangeHalo failed")
	})
	job(t, 2, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		fails(exchange(ctx, w, 1+w.Rank()), "rank 1 called ExchangeHalo with the shape [8], ghosts [2]")
		if w.Rank() == 0 {
			fails(mpi.Barrier(ctx, w), "rank 1 called ExchangeHalo")
		} else {
			fails(exchange(ctx, w, 1), "rank 0 called Barrier")
		}
		check(exchange(ctx, w, 1))
	})
}

func TestAHaloEndsWithItsContextOrItsNeighbour(t *testing.T) {
	t.Parallel()
	fails(jobOn(t, testjob.OneHost(2), io.Discard, "", func(ctx context.Context, w *mpi.Comm) {
		start := func(ctx context.Context, c *mpi.Comm) mpi.Request {
			g := must(mpi.NewGrid(c, []int{2}, nil))
			box := must(g.Box(1, 2, 1<<15))
			return mpi.IexchangeHalo(ctx, g, make([]int, box.Len()), box)
		}
		if c := must(w.Dup(ctx)); w.Rank() == 0 {
			brief, cancel := context.WithCancel(ctx)
			r := start(brief, c)
			cancel()
			is(errorOf(r.Wait()), context.Canceled)
			must(start(ctx, w).Wait())
		}
	}), "mpi.IexchangeHalo: rank 1: its program returned")
}

func TestHalosAcrossSnapshots(t *testing.T) {
	for _, opts := range [][]mpi.Option{nil, {mpi.FreeCut()}} {
		sameWhenDisturbed(t, func(ctx context.Context, w *mpi.Comm, moment func()) (string, error) {
			periodic := []bool{true, false}
			g := must(mpi.NewGrid(w, []int{0, 0}, periodic))
			box := must(g.Box(1, 5, 7))
			data, _ := modelBlock(box, periodic, 0)
			step := 0
			must(mpi.Protect(ctx, w, checkpoint.Local("step", &step), checkpoint.Local("data", &data)))
			for ; step < 40; step++ {
				if err := mpi.SafePoint(ctx, w); err != nil {
					return "", err
				}
				if w.Rank() == 0 {
					moment()
				}
				must(mpi.IexchangeHalo(ctx, g, data, box).Wait())
				for _, cell := range data {
					data[box.Index(0, 0)] += 3 * cell
				}
			}
			return fmt.Sprint(data), nil
		}, func() int { return 4 }, func(*snapshot.Manifest) {}, opts...)
	}
}

func TestViewsAndHalosAcrossReconfigurations(t *testing.T) {
	tool := &tool{dir: t.TempDir()}
	job(t, 2, "checkpoint_dir="+tool.dir, func(ctx context.Context, w *mpi.Comm) {
		r := rand.New(rand.NewPCG(1, 2))
		for round, btl := range []string{"tcp", "shm", "tcp"} {
			// This message is in flight during the change.
			check(mpi.SendView(ctx, w, mpi.Strided(counting(int32(round), 5), 0, 3, 1, 2), other(w), 1))
			if w.Rank() == 0 {
				setting := params.Setting{Name: "btl", Value: btl, Source: params.Source{Kind: params.FromReconfigure}}
				tool.ask(jobs.Request{Reopen: true, Settings: []params.Setting{setting}})
			}
			for w.Transport(other(w)) != btl {
				check(mpi.SafePoint(ctx, w))
				exchangeRandomHalo(ctx, w, r)
			}
			got := make([]int32, 3)
			must(mpi.RecvView(ctx, w, mpi.Strided(got, 2, 3, 1, -1), other(w), 1))
			equal(got, []int32{int32(round) + 4, int32(round) + 2, int32(round)})
			swapViews(ctx, w, r, 30_000, 2)
			if w.Rank() == 0 {
				check(tool.outcome())
			}
			check(mpi.Barrier(ctx, w))
		}
	})
}
