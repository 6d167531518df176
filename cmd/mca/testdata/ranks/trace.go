package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/mpi"
)

func init() {
	programs["lag"] = lag
	programs["burn"] = burn
}

const oddRegion = "</script><img src=x onerror=\"document.title='run'\">\x1b[2J"

// lag RANK STEPS [END] passes 100 bytes round a ring at each step, and one rank is late for each.
// At step 2, END has that rank fail, abort or die, or crash: die after a snapshot, unless it was restored.
func lag(ctx context.Context, w *mpi.Comm) error {
	step, buf, n := 0, make([]byte, 100), w.Size()
	restored, err := mpi.Protect(ctx, w, checkpoint.Replicated("step", &step))
	for ; err == nil && step < number(3); step++ {
		if len(os.Args) > 4 && step == 2 && !restored {
			if err := upset(ctx, w, os.Args[4]); err != nil {
				return err
			}
		}
		end := mpi.Region(w, oddRegion)
		if w.Rank() == number(2) {
			time.Sleep(time.Duration(50+n) * time.Millisecond)
		}
		end()
		_, err = mpi.Sendrecv(ctx, w, buf, (w.Rank()+1)%n, 7, buf, (w.Rank()+n-1)%n, 7)
		if err == nil {
			_, err = mpi.AllreduceValue(ctx, w, step, mpi.Sum)
		}
	}
	return err
}

func upset(ctx context.Context, w *mpi.Comm, how string) error {
	if how == "crash" {
		if err := mpi.Checkpoint(ctx, w); err != nil {
			return err
		}
	}
	if err := mpi.Barrier(ctx, w); err != nil || w.Rank() != number(2) {
		return err
	}
	switch how {
	case "fail":
		return errors.New("no luck")
	case "abort":
		mpi.Abort(w, 3, "no luck")
	}
	die()
	return nil
}

// burn computes until the job is stopped.
func burn(ctx context.Context, w *mpi.Comm) error {
	sum := 0
	_, err := mpi.Protect(ctx, w, checkpoint.Replicated("step", new(int)))
	fmt.Println("pid", w.Rank(), os.Getpid())
	for err == nil {
		for i := range 1 << 20 {
			sum ^= i
		}
		err = mpi.SafePoint(ctx, w)
	}
	return err
}
