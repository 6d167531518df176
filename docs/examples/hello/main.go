// Hello is the smallest parallel program: each rank greets, and all add up their numbers.
//
//	mca run -n 4 bin/hello
package main

import (
	"context"
	"fmt"

	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, world *mpi.Comm) error {
	sum, err := mpi.AllreduceValue(ctx, world, world.Rank(), mpi.Sum)
	if err != nil {
		return err
	}
	fmt.Printf("hello from rank %d of %d; the ranks add up to %d\n", world.Rank(), world.Size(), sum)
	return nil
}
