// Compat saves values of many types, and messages in flight, or checks them after a restart.
// It is built against every release, so it may use only what the first one has.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"time"

	"github.com/mca/mca/checkpoint"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

type padded struct {
	Done  bool
	count int64
	Phase complex64
}

type Base struct{ ID int }

type Extra struct{ Note string }

type node struct {
	Name     string
	Children []*node
}

type record struct {
	Base
	*Extra
	Small   int8
	Huge    uint64
	Floats  []float64
	Singles [3]float32
	Bytes   []byte
	Digest  [4]byte
	Empty   []int
	Nil     map[string]int
	ByKey   map[Base][]string
	Renamed string         `json:"other"`
	Omitted map[string]int `json:",omitempty"`
	Number  int            `cbor:"7,keyasint"`
	When    time.Time
	Never   time.Time
	Wait    time.Duration
	Big     *big.Int
	Random  *rand.PCG
	Address netip.Addr
	Tree    node
	Row     row
}

type row struct {
	_    struct{} `cbor:",toarray"`
	Name string
	Cost float64
}

func newRecord(id int) record {
	return record{
		Base: Base{id}, Extra: &Extra{"not \xff UTF-8"}, Small: -128, Huge: math.MaxUint64,
		Floats:  []float64{0.1, math.Inf(-1), math.SmallestNonzeroFloat64},
		Singles: [3]float32{1.5, -2}, Bytes: []byte{0, 255}, Digest: [4]byte{1, 2, 3, 4}, Empty: []int{},
		ByKey: map[Base][]string{{1}: {"a", ""}, {-1}: nil}, Renamed: "r", Number: 7,
		When: time.Unix(1e9, 5).UTC(), Wait: time.Hour, Big: new(big.Int).Lsh(big.NewInt(-3), 100),
		Random: rand.NewPCG(1, 2), Address: netip.MustParseAddr("::1"),
		Tree: node{"root", []*node{{Name: "leaf"}, nil}}, Row: row{Name: "n", Cost: 2},
	}
}

// A job collects the variables, and what to check after a restart.
type job struct {
	ctx    context.Context
	world  *mpi.Comm
	vars   []checkpoint.Var
	sends  []func() error
	checks []func() error
}

func same(name string, got, want any) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s came back as %+v, not %+v", name, got, want)
	}
	return nil
}

// keep protects a variable that holds want, except on a restart, when it starts from zero.
func keep[T any](j *job, name string, want T, protect func(string, *T) checkpoint.Var) {
	p := new(T)
	if !mpi.Restarting(j.world) {
		*p = want
	}
	j.vars = append(j.vars, protect(name, p))
	j.checks = append(j.checks, func() error { return same(name, *p, want) })
}

// post leaves a value in flight to the next rank.
func post[T any](j *job, name string, want T) {
	next, tag := (j.world.Rank()+1)%j.world.Size(), len(j.sends)
	j.sends = append(j.sends, func() error { return mpi.SendValue(j.ctx, j.world, want, next, tag) })
	j.checks = append(j.checks, func() error {
		got, _, err := mpi.RecvValue[T](j.ctx, j.world, mpi.AnySource, tag)
		return errors.Join(err, same("the message "+name, got, want))
	})
}

func everyWay[T any](j *job, name string, want T) {
	keep(j, "local "+name, want, checkpoint.Local)
	keep(j, "replicated "+name, want, checkpoint.Replicated)
	keep(j, "items "+name, []T{want, want}, checkpoint.Items)
	keep(j, "part "+name, []T{want}, func(name string, p *[]T) checkpoint.Var {
		return checkpoint.Part(name, p, j.world.Rank(), j.world.Size())
	})
	post(j, name, want)
}

func run(ctx context.Context, world *mpi.Comm) error {
	j := &job{ctx: ctx, world: world}
	everyWay(j, "bool", true)
	everyWay(j, "int", math.MinInt64)
	everyWay(j, "complex", complex(1, -2))
	everyWay(j, "string", "héllo")
	everyWay(j, "bytes", []byte("bytes"))
	everyWay(j, "floats", []float64{1, 0.1, math.MaxFloat64})
	everyWay(j, "padded", padded{true, 7, 1i})
	keep(j, "padded slice", []padded{{true, 7, 1i}, {}}, checkpoint.Replicated)
	post(j, "padded slice", []padded{{true, 7, 1i}, {}})
	everyWay(j, "flat", struct{ X, Y float32 }{1, 2})
	everyWay(j, "rows", [][]float64{{1, 2}, {}, nil})
	everyWay(j, "map", map[string]map[int]bool{"a": {-1: true}, "b": {}})
	everyWay(j, "time", time.Unix(5, 6).UTC())
	everyWay(j, "generator", *rand.NewPCG(3, 4))
	everyWay(j, "pointer", new(newRecord(1)))
	everyWay(j, "record", newRecord(2))
	everyWay(j, "records", map[string]record{"a": newRecord(3), "zero": {}})
	post(j, "any", map[string]any{"a": []any{"b", 1.5, uint64(2), int64(-3), nil}})
	// The first release keeps a time's offset, and no more of its zone.
	zoned, kept := time.Unix(1e9, 0).In(time.FixedZone("a long name", 3600)), new(time.Time)
	if !mpi.Restarting(world) {
		*kept = zoned
	}
	j.vars = append(j.vars, checkpoint.Local("zoned", kept))
	j.checks = append(j.checks, func() error {
		return same("zoned", kept.Format(time.RFC3339), zoned.Format(time.RFC3339))
	})
	// A pointer that has moved along an unprotected table must not take its value back into the table.
	table := []int{1, 2}
	cursor := &table[0]
	j.vars = append(j.vars, checkpoint.Local("cursor", &cursor))
	j.sends = append(j.sends, func() error { cursor = &table[1]; return nil })
	j.checks = append(j.checks, func() error { return same("the table", append(table, *cursor), []int{1, 2, 2}) })
	const sliceTag = 1000
	j.sends = append(j.sends, func() error { return mpi.Send(ctx, world, []int32{1, 2, 3}, world.Rank(), sliceTag) })
	j.checks = append(j.checks, func() error {
		got, _, err := mpi.RecvSlice[int32](ctx, world, world.Rank(), sliceTag)
		return errors.Join(err, same("the slice in flight", got, []int32{1, 2, 3}))
	})

	restored, err := mpi.Protect(ctx, world, j.vars...)
	if err != nil {
		return err
	}
	if !restored {
		for _, send := range j.sends {
			if err := send(); err != nil {
				return err
			}
		}
	}
	// After a restart this checks that the replicated values are still found equal.
	if err := mpi.Checkpoint(ctx, world); err != nil {
		return err
	}
	for _, check := range j.checks {
		err = errors.Join(err, check())
	}
	if err == nil {
		fmt.Println("intact, restored", restored)
	}
	return err
}

func main() { mpi.Main(run) }
