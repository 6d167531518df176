// Solver is the smallest program that can be stopped and restarted.
//
//	mca run -n 2 --param checkpoint_dir=ckpt --param checkpoint_stop_after=1s bin/solver
//	mca restart --param checkpoint_stop_after=0 ckpt
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/mca/mca/checkpoint"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

var steps = flag.Int("steps", 1e6, "how many steps to take")

func main() {
	flag.Parse()
	mpi.Main(run)
}

func run(ctx context.Context, world *mpi.Comm) error {
	step, cells := 0, make([]float64, 1000)
	_, err := mpi.Protect(ctx, world,
		checkpoint.Replicated("step", &step),
		checkpoint.Local("cells", &cells))
	if err != nil {
		return err
	}
	for ; step < *steps; step++ {
		if err := mpi.SafePoint(ctx, world); err != nil {
			return err // It is mpi.ErrStopped when the job is to stop.
		}
		cells[step%len(cells)] += float64(world.Rank())
		if err := mpi.Allreduce(ctx, world, cells, cells, mpi.Max); err != nil {
			return err
		}
	}
	fmt.Println("rank", world.Rank(), "ends at step", step, "with", cells[0])
	return nil
}
