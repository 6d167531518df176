// Farm is a master with workers. A task is a range of numbers in which to find the longest Collatz
// sequence. A worker gets its next task when it has finished the last.
//
// The ranks do not reach safe points equally often, so the program uses the free cut. Tasks and
// results that are in flight when a snapshot is taken are saved in it.
//
//	mca run -n 4 --param checkpoint_dir=ckpt bin/farm -tasks 2000
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/mca/mca/checkpoint"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

var (
	tasks = flag.Int("tasks", 400, "how many tasks there are")
	size  = flag.Int("size", 10_000, "how many numbers a task has")
)

const (
	master = 0

	taskTag, resultTag, stopTag = 1, 2, 3
)

type result struct{ Task, Number, Length int }

func main() {
	flag.Parse()
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == master {
			return runMaster(ctx, world)
		}
		return runWorker(ctx, world)
	}, mpi.FreeCut())
}

// A ledger holds all of the master's state.
type ledger struct {
	Given, Done int
	Best        result
	Checksum    uint64
}

// add records a result. The ledger ends up the same in whatever order the results arrive.
func (l *ledger) add(r result) {
	l.Done++
	l.Checksum += uint64(r.Task+1) * 0x9e3779b97f4a7c15 * uint64(r.Number^r.Length<<40)
	if r.Length > l.Best.Length || r.Length == l.Best.Length && r.Number < l.Best.Number {
		l.Best = r
	}
}

func runMaster(ctx context.Context, world *mpi.Comm) error {
	var l ledger
	sendTask := func(worker int) error {
		if l.Given >= *tasks {
			return nil // The worker idles until all tasks are done.
		}
		l.Given++
		return mpi.Send(ctx, world, []int{l.Given - 1}, worker, taskTag)
	}
	restored, err := mpi.Protect(ctx, world, checkpoint.Local("ledger", &l))
	for worker := 1; worker < world.Size() && !restored && err == nil; worker++ {
		err = sendTask(worker)
	}
	for got := make([]result, 1); l.Done < *tasks && err == nil; {
		var from mpi.Status
		if world.Size() == 1 { // With no workers, the master solves every task itself.
			if err = mpi.SafePoint(ctx, world); err == nil {
				l.add(solve(l.Done))
			}
		} else if from, err = mpi.SafeRecv(ctx, world, got, mpi.AnySource, resultTag); err == nil {
			l.add(got[0])
			err = sendTask(from.Source)
		}
	}
	for worker := 1; worker < world.Size() && err == nil; worker++ {
		err = mpi.Send(ctx, world, []int{}, worker, stopTag)
	}
	if err == nil {
		fmt.Printf("%d tasks: the longest sequence starts at %d and has %d steps\nchecksum %016x\n",
			l.Done, l.Best.Number, l.Best.Length, l.Checksum)
	}
	return err
}

// runWorker protects no variables, because it has nothing to remember between tasks.
func runWorker(ctx context.Context, world *mpi.Comm) error {
	if _, err := mpi.Protect(ctx, world); err != nil {
		return err
	}
	for task := make([]int, 1); ; {
		status, err := mpi.SafeRecv(ctx, world, task, master, mpi.AnyTag)
		if err != nil || status.Tag == stopTag {
			return err
		}
		if err := mpi.Send(ctx, world, []result{solve(task[0])}, master, resultTag); err != nil {
			return err
		}
	}
}

func solve(task int) result {
	best := result{Task: task}
	for start := task**size + 1; start <= (task+1)**size; start++ {
		length := 0
		for n := start; n > 1; length++ {
			if n%2 == 0 {
				n /= 2
			} else {
				n = 3*n + 1
			}
		}
		if length > best.Length {
			best.Number, best.Length = start, length
		}
	}
	return best
}
