package main

import (
	"context"
	"fmt"
	"reflect"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/mpi"
)

const tableLength = 8

// A tableTrial returns variables that point into an unprotected table, a step that
// points them elsewhere in it, and a check that a restore has left the table alone.
type tableTrial func(world *mpi.Comm) (vars []checkpoint.Var, step, check func())

// An entry points to the table's element with the index ID.
type entry[T any] struct {
	ID     int
	Target *T
}

func newTable[T any]() (table []T) {
	for i := range tableLength {
		table = append(table, random[T](uint64(i)))
	}
	return table
}

func tryTable[T any](world *mpi.Comm) (vars []checkpoint.Var, step, check func()) {
	name := func(part string) string { return fmt.Sprint(reflect.TypeFor[T](), ".", part) }
	table := newTable[T]()
	cursor, window := &table[0], table[:2]
	var items, part []entry[T]
	for i := world.Rank(); i < tableLength; i += world.Size() {
		items, part = append(items, entry[T]{i, &table[i]}), append(part, entry[T]{i, &table[i]})
	}
	vars = []checkpoint.Var{
		checkpoint.Replicated(name("cursor"), &cursor), checkpoint.Replicated(name("window"), &window),
		checkpoint.Items(name("items"), &items), checkpoint.Part(name("part"), &part, world.Rank()*len(part),
			tableLength),
	}
	step = func() {
		cursor, window = &table[5], table[3:6]
		items[0], items[1] = items[1], items[0]
	}
	return vars, step, func() {
		want := newTable[T]()
		report(name("table"), table, want)
		report(name("cursor"), *cursor, want[5])
		report(name("window"), window, want[3:6])
		for _, e := range append(items, part...) {
			report(name("entry"), *e.Target, want[e.ID])
		}
		fmt.Println("checked", name("table"))
	}
}

// runTables has no Local variable, so it can restart on any number of ranks.
func runTables(ctx context.Context, world *mpi.Comm) error {
	var all []checkpoint.Var
	var steps, checks []func()
	for _, trial := range tableTrials {
		vars, step, check := trial(world)
		all, steps, checks = append(all, vars...), append(steps, step), append(checks, check)
	}
	restored, err := mpi.Protect(ctx, world, all...)
	if err != nil {
		return err
	}
	if restored {
		for _, check := range checks {
			check()
		}
		return nil
	}
	for _, step := range steps {
		step()
	}
	return mpi.Checkpoint(ctx, world)
}
