package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/mca/mca/framework/mpi"
)

// overlap has two ranks use each other's window while a reduction is under way. All its transfers take several frames.
func overlap(ctx context.Context, w *mpi.Comm) error {
	const n = 1 << 17
	if err := haloTakesAProcessor(ctx, w); err != nil {
		return err
	}
	window, err := mpi.NewWindow(ctx, w, make([]int, n))
	if err != nil {
		return err
	}
	other, data, sum, got := 1-w.Rank(), make([]int, n), make([]int, n), make([]int, n)
	for i := range data {
		data[i] = i
	}
	reduction := mpi.Iallreduce(ctx, w, data, sum, mpi.Sum)
	err = errors.Join(window.Lock(ctx, other), window.Put(ctx, data, other, 0),
		window.Accumulate(ctx, data, other, 0, mpi.Sum), window.Unlock(ctx, other),
		mpi.WaitAll(window.Iget(ctx, got, other, 0), reduction))
	was, addErr := mpi.FetchAdd(ctx, window, other, 21, 1)
	fmt.Println("equal", slices.Equal(got, sum), "was", was, "over", w.Transport(other))
	return errors.Join(err, addErr, window.Close(ctx))
}

// haloTakesAProcessor checks that the runtime has a P on which to exchange a halo while the program computes.
func haloTakesAProcessor(ctx context.Context, w *mpi.Comm) error {
	grid, err := mpi.NewGrid(w, []int{0}, nil)
	if err != nil {
		return err
	}
	box, err := grid.Box(1, 4)
	if err != nil {
		return err
	}
	before := runtime.GOMAXPROCS(0)
	_, err = mpi.IexchangeHalo(ctx, grid, make([]int, box.Len()), box).Wait()
	if after := runtime.GOMAXPROCS(0); after != before+1 {
		return fmt.Errorf("GOMAXPROCS went from %d to %d", before, after)
	}
	return err
}
