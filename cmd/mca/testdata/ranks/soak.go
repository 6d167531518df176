package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/mpi"
)

// soak checks mixed traffic until the end of stdin. For each line there, every rank says what it holds.
func soak(ctx context.Context, w *mpi.Comm) error {
	step, state := 0, make([]int, 1<<17)
	_, err := mpi.Protect(ctx, w, checkpoint.Replicated("step", &step), checkpoint.Local("state", &state))
	fmt.Println("pid", w.Rank(), os.Getpid())
	var asked atomic.Int64 // It is -1 at the end of stdin.
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			asked.Add(1)
		}
		asked.Store(-1)
	}()
	if err == nil {
		err = mpi.SendValue(ctx, w, step, (w.Rank()+1)%w.Size(), 1)
	}
	for answered := int64(0); err == nil && answered >= 0; step++ {
		if err := mpi.SafePoint(ctx, w); err != nil {
			return err
		}
		if err := mix(ctx, w, step); err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
		state[step%len(state)]++
		question := []int64{asked.Load()}
		if err = mpi.Bcast(ctx, w, question, 0); question[0] > answered {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			fmt.Println("holds", w.Rank(), m.HeapAlloc>>10, runtime.NumGoroutine(), step)
		}
		answered = question[0]
	}
	return err
}

// mix is one step. It leaves a message in flight for the next, so that every snapshot holds some.
func mix(ctx context.Context, w *mpi.Comm, step int) error {
	next, previous := (w.Rank()+1)%w.Size(), (w.Rank()+w.Size()-1)%w.Size()
	if was, _, err := mpi.RecvValue[int](ctx, w, mpi.AnySource, 1); err != nil || was != step {
		return errors.Join(err, fmt.Errorf("the message in flight is %d", was))
	}
	size := 1 + rand.New(rand.NewPCG(1, uint64(step))).IntN(1<<(step%19))
	out, allocErr := mpi.Alloc[int](w, size)
	own, dupErr := w.Dup(ctx)
	if err := errors.Join(allocErr, dupErr); err != nil {
		return err
	}
	for i := range out {
		out[i] = step + i
	}
	in, sums, all := make([]int, size), make([]int, size), make([]int, w.Size())
	ended, cancel := context.WithCancel(ctx)
	never := mpi.Irecv(ended, w, all, next, 2)
	cancel()
	if _, err := never.Wait(); !errors.Is(err, context.Canceled) {
		return fmt.Errorf("a cancelled receive gives %v", err)
	}
	err := errors.Join(
		mpi.WaitAll(mpi.Irecv(ctx, w, in, previous, 0), mpi.Isend(ctx, w, out, next, 0)),
		mpi.Allreduce(ctx, own, in, sums, mpi.Sum), mpi.Alltoall(ctx, w, all, all))
	if err == nil && (!slices.Equal(in, out) || sums[size-1] != w.Size()*out[size-1]) {
		err = errors.New("the data is wrong")
	}
	return errors.Join(err, mpi.Free(w, out), own.Close(), mpi.SendValue(ctx, w, step+1, next, 1))
}
