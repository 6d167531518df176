package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/mpi"
)

// long computes on any number of ranks until a file named by its argument exists.
// Each step checks the whole state, and each run prints every rank's pid.
func long(ctx context.Context, w *mpi.Comm) error {
	const total = 3000
	offset, length := mpi.Block(total, w.Size(), w.Rank())
	step, data := 0, make([]int, length)
	restored, err := mpi.Protect(ctx, w, checkpoint.Replicated("step", &step), checkpoint.Part("data", &data, offset,
		total))
	if err != nil {
		return err
	}
	if poison, _ := os.ReadFile(os.Args[2] + ".poison"); restored && string(poison) == fmt.Sprint(step) {
		die()
	}
	fmt.Println("pid", w.Rank(), os.Getpid())
	for done := false; !done; step++ {
		if err := mpi.SafePoint(ctx, w); err != nil {
			return err
		}
		for i := range data {
			if data[i] != step*(offset+i) {
				return fmt.Errorf("element %d is wrong at step %d", offset+i, step)
			}
			data[i] += offset + i
		}
		time.Sleep(time.Millisecond) // This stands for the program's work.
		_, missing := os.Stat(os.Args[2])
		if done, err = mpi.AllreduceValue(ctx, w, missing == nil, mpi.Or); err != nil {
			return err
		}
	}
	if w.Rank() == 0 {
		fmt.Println("done on", w.Size(), "restored", restored)
	}
	return nil
}

// deadlock has ranks 1 and 2 wait for each other, and the rest for them.
func deadlock(ctx context.Context, w *mpi.Comm) error {
	fmt.Println("pid", w.Rank(), os.Getpid())
	source := 1
	if w.Rank() == 1 {
		source = 2
	}
	_, err := mpi.Recv(ctx, w, []int{0}, source, 7)
	return err
}
