package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mca/mca/framework/mpi"
)

// The examples run here as jobs of one rank, and work unchanged on any number.

func ExampleRun() {
	err := mpi.Run(context.Background(), func(_ context.Context, world *mpi.Comm) error {
		fmt.Println("rank", world.Rank(), "of", world.Size())
		return nil
	}, mpi.Param("btl", "shm,tcp"))
	if err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 of 1
}

func example(run func(context.Context, *mpi.Comm) error) {
	if err := mpi.Run(context.Background(), run); err != nil {
		log.Fatal(err)
	}
}

func ExampleSendrecv() {
	example(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		got := make([]float64, 8)
		status, err := mpi.Sendrecv(ctx, world, []float64{1.5, 2.5}, next, 0, got, previous, 0)
		fmt.Println(got[:status.Count], "from rank", status.Source)
		return err
	})
	// Output: [1.5 2.5] from rank 0
}

func ExampleSendValue() {
	type task struct {
		Name  string
		Files []string
	}
	example(func(ctx context.Context, world *mpi.Comm) error {
		if err := mpi.SendValue(ctx, world, task{"index", []string{"a", "b"}}, world.Rank(), 0); err != nil {
			return err
		}
		t, _, err := mpi.RecvValue[task](ctx, world, mpi.AnySource, mpi.AnyTag)
		fmt.Println(t)
		return err
	})
	// Output: {index [a b]}
}

func ExampleAllreduceValue() {
	example(func(ctx context.Context, world *mpi.Comm) error {
		const strips = 100_000
		first, count := mpi.Block(strips, world.Size(), world.Rank())
		area := 0.0
		for i := first; i < first+count; i++ {
			x := (float64(i) + 0.5) / strips
			area += 4 / (1 + x*x) / strips
		}
		pi, err := mpi.AllreduceValue(ctx, world, area, mpi.Sum)
		fmt.Printf("%.6f\n", pi)
		return err
	})
	// Output: 3.141593
}

func ExampleOp() {
	type interval struct{ Low, High float64 }
	hull := func(dst, a, b []interval) {
		for i := range dst {
			dst[i] = interval{min(a[i].Low, b[i].Low), max(a[i].High, b[i].High)}
		}
	}
	example(func(ctx context.Context, world *mpi.Comm) error {
		all, err := mpi.AllreduceValue(ctx, world, interval{float64(world.Rank()), float64(world.Rank() + 1)}, hull)
		fmt.Println(all)
		return err
	})
	// Output: {0 1}
}

func ExampleGrid() {
	example(func(_ context.Context, world *mpi.Comm) error {
		grid, err := mpi.NewGrid(world, []int{0, 0}, []bool{false, true})
		if err != nil {
			return err
		}
		above, _ := grid.Shift(0, 1)
		left, _ := grid.Shift(1, 1)
		fmt.Println(grid.Dims(), "at the top edge:", above == mpi.NoRank, "to the left:", left)
		return nil
	})
	// Output: [1 1] at the top edge: true to the left: 0
}

func ExampleAlloc() {
	example(func(ctx context.Context, world *mpi.Comm) error {
		field, err := mpi.Alloc[float64](world, 1<<20)
		if err != nil {
			return err
		}
		field[0] = 42
		if err := mpi.Bcast(ctx, world, field, 0); err != nil {
			return err
		}
		fmt.Println(field[:2])
		return mpi.Free(world, field)
	})
	// Output: [42 0]
}

func ExampleNewSharedArray() {
	example(func(ctx context.Context, world *mpi.Comm) error {
		host, err := world.SplitHost(ctx)
		if err != nil {
			return err
		}
		table, err := mpi.NewSharedArray[int](ctx, host, 3)
		if err != nil {
			return err
		}
		defer table.Close()
		if host.Rank() == 0 {
			copy(table.Data, []int{2, 3, 5}) // One rank on each host loads the table.
		}
		err = mpi.Barrier(ctx, host)
		fmt.Println(table.Data)
		return err
	})
	// Output: [2 3 5]
}
