// Counter shares out work through a counter, with no master. A task is a range of numbers in which to count the
// primes, so later tasks take longer. Each rank takes the next task when it has finished the last.
//
// All of the job's state is in rank 0's window. So that is all there is to protect, and the job can restart on any
// number of ranks.
//
//	mca run -n 4 --param checkpoint_dir=ckpt bin/counter -tasks 2000
package main

import (
	"context"
	"flag"
	"fmt"
	"math/big"

	"github.com/mca/mca/checkpoint"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

var (
	tasks = flag.Int("tasks", 100, "how many tasks there are")
	size  = flag.Int("size", 10_000, "how many numbers a task has")
)

// These are the offsets in rank 0's window.
const (
	nextTask = iota
	primes
	checksum
	length
)

func main() {
	flag.Parse()
	mpi.Main(run, mpi.FreeCut()) // The ranks do not reach safe points equally often.
}

func run(ctx context.Context, world *mpi.Comm) (err error) {
	var state []int
	if world.Rank() == 0 {
		if state, err = mpi.Alloc[int](world, length); err != nil {
			return err
		}
	}
	window, err := mpi.NewWindow(ctx, world, state)
	if err != nil {
		return err
	}
	if _, err := mpi.Protect(ctx, world, checkpoint.Part("state", &state, 0, length)); err != nil {
		return err
	}
	if err := work(ctx, world, window); err != nil {
		return err
	}
	if err := window.Close(ctx); err != nil {
		return err
	}
	if world.Rank() == 0 {
		fmt.Printf("%d primes below %d\nchecksum %d\n", state[primes], *tasks**size, state[checksum])
	}
	return mpi.Free(world, state)
}

// work does tasks until none is left. A rank has no task at its safe point, so a restart loses none.
func work(ctx context.Context, world *mpi.Comm, window *mpi.Window[int]) error {
	for {
		if err := mpi.SafePoint(ctx, world); err != nil {
			return err
		}
		task, err := mpi.FetchAdd(ctx, window, 0, nextTask, 1)
		if err != nil || task >= *tasks {
			return err
		}
		count, sum := 0, 0
		for n := task * *size; n < (task+1)**size; n++ {
			if big.NewInt(int64(n)).ProbablyPrime(0) { // This is exact below 2⁶⁴.
				count, sum = count+1, sum+n
			}
		}
		if err := window.Accumulate(ctx, []int{count, sum}, 0, primes, mpi.Sum); err != nil {
			return err
		}
	}
}
