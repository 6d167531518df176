// Property sends and snapshots random values of the types that a test has written into types.go,
// and prints the names of those that come back changed. With an argument it runs the trials of tables.go.
package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	_ "time/tzdata"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/codec"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

const valuesOfEachType = 12

// A trial is what is done with the values of one type. It returns their variables, and a check for after Protect.
type trial func(ctx context.Context, world *mpi.Comm) (vars []checkpoint.Var, check func())

// random returns the same value whenever it has the same seed.
func random[T any](seed uint64) (v T) {
	fill(rand.New(rand.NewPCG(seed, 0)), reflect.ValueOf(&v).Elem(), 0)
	return v
}

func report[T any](name string, got, want T) {
	if !same(reflect.ValueOf(&got).Elem(), reflect.ValueOf(&want).Elem()) {
		fmt.Println("changed", name)
	}
}

// try returns the trial of T. With dirty, a restart sets the variables up with other random values.
func try[T any](dirty bool) trial {
	return func(ctx context.Context, world *mpi.Comm) (vars []checkpoint.Var, check func()) {
		t := reflect.TypeFor[T]()
		values := make([]T, valuesOfEachType)
		for i := range values {
			seed := uint64(i)
			if err := mpi.SendValue(ctx, world, random[T](seed), 0, 0); err != nil {
				fmt.Println("refused", t, err)
				return nil, func() {}
			}
			got, _, err := mpi.RecvValue[T](ctx, world, 0, 0)
			if err != nil {
				panic(err)
			}
			report(fmt.Sprint("type=", t), got, random[T](seed))
			if !mpi.Restarting(world) {
				values[i] = random[T](seed)
			} else if dirty {
				values[i] = random[T](seed + valuesOfEachType)
			}
			vars = append(vars, checkpoint.Local(fmt.Sprint(t, ".", i), &values[i]))
		}
		if codec.Check(t, false) != nil && !codec.Raw(t) { // A message may hold an interface, and a snapshot may not.
			return nil, func() {}
		}
		return vars, func() {
			for i, got := range values {
				report(fmt.Sprint("variable=", t, ".", i), got, random[T](uint64(i)))
			}
			fmt.Println("checked", t)
		}
	}
}

func main() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if len(os.Args) > 1 {
			return runTables(ctx, world)
		}
		var all []checkpoint.Var
		var checks []func()
		for _, trial := range trials {
			vars, check := trial(ctx, world)
			all, checks = append(all, vars...), append(checks, check)
		}
		restored, err := mpi.Protect(ctx, world, all...)
		if err != nil {
			return err
		}
		if !restored {
			return mpi.Checkpoint(ctx, world)
		}
		for _, check := range checks {
			check()
		}
		return mpi.SafePoint(ctx, world)
	})
}
