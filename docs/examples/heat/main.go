// Heat solves the heat equation on a square plate with three hot spots. Each
// rank has a band of rows, and swaps its edge rows with its neighbours at every
// step. The checksum is the same for every number of ranks and every btl, and
// however often the job is stopped and restarted.
//
//	mca run -n 4 bin/heat -size 512 -steps 4000 -png heat.png
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/mca/mca/checkpoint"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

func main() {
	var o options
	flag.IntVar(&o.size, "size", 384, "cells along a side of the plate")
	flag.IntVar(&o.steps, "steps", 4000, "time steps")
	flag.StringVar(&o.png, "png", "", "write the result to this `file`")
	flag.Parse()
	mpi.Main(o.run)
}

type options struct {
	size, steps int
	png         string
}

func (o options) run(ctx context.Context, world *mpi.Comm) error {
	if o.size < 1 || o.steps < 0 {
		return errors.New("-size must be at least 1, and -steps at least 0")
	}
	report := func(format string, args ...any) {
		if world.Rank() == 0 {
			fmt.Printf(format+"\n", args...)
		}
	}
	report("heat: %d x %d cells on %d ranks, over btl %s",
		o.size, o.size, world.Size(), world.Transport(min(1, world.Size()-1)))

	b := newBand(world, o.size)
	step := 0
	restored, err := mpi.Protect(ctx, world,
		checkpoint.Replicated("step", &step),
		checkpoint.Part("cells", &b.cells, b.first*o.size, o.size*o.size))
	if err != nil {
		return err
	}
	if restored {
		report("restarted at step %d", step)
	}
	start := time.Now()
	for ; step < o.steps; step++ {
		if err := mpi.SafePoint(ctx, world); err != nil {
			return err
		}
		if err := b.exchange(ctx, world); err != nil {
			return err
		}
		b.advance()
		if (step+1)%max(o.steps/5, 1) == 0 {
			hottest, err := mpi.AllreduceValue(ctx, world, b.hottest(), mpi.Max)
			if err != nil {
				return err
			}
			report("step %d of %d: the hottest cell is at %.2f", step+1, o.steps, hottest)
		}
	}
	sum, err := mpi.AllreduceValue(ctx, world, b.checksum(), mpi.Sum)
	if err != nil {
		return err
	}
	report("took %.3f s\nchecksum %016x", time.Since(start).Seconds(), sum)
	if o.png == "" {
		return nil
	}
	return writePNG(ctx, world, b, o.png)
}
