package mpi_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/mca/mca/components/btl/self"
	"github.com/mca/mca/components/btl/tcp"
	"github.com/mca/mca/components/coll/tuned"
	"github.com/mca/mca/components/memory/none"
	oobtcp "github.com/mca/mca/components/oob/tcp"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/oob"
)

// A callSpy is a coll module that notes rank 0's calls and takes none.
type callSpy struct {
	coll.Binding
	seen *[]string
	rank int
}

func (s callSpy) Bind(c coll.Comm) coll.Binding { return callSpy{seen: s.seen, rank: c.Rank()} }
func (callSpy) Close() error                    { return nil }

func (s callSpy) Fit(_ context.Context, call *coll.Call) (coll.Fit, error) {
	if s.rank == 0 {
		*s.seen = append(*s.seen, fmt.Sprint(call.ElemKind, ":", call.OpName))
	}
	return coll.Unable, nil
}

// Sum has the name of a built-in, and is not one.
func Sum[T mpi.Number](dst, a, b []T) { mpi.Max(dst, a, b) }

func TestComponentsSeeKindAndOperator(t *testing.T) {
	var seen []string
	spy := coll.Component{Name: "spy", Open: func(context.Context, framework.Settings) (coll.Module, error) {
		return callSpy{seen: &seen}, nil
	}}
	r := new(framework.Registry)
	must(0, coll.Framework.RegisterIn(r, spy, tuned.Component))
	must(0, btl.Framework.RegisterIn(r, self.Component, tcp.Component))
	must(0, oob.Framework.RegisterIn(r, oobtcp.Component))
	must(0, memory.Framework.RegisterIn(r, none.Component))
	type celsius float32
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		must(mpi.AllreduceValue(ctx, w, 1.5, mpi.Sum))
		must(mpi.AllreduceValue(ctx, w, celsius(1), mpi.Min))
		must(mpi.AllreduceValue(ctx, w, true, mpi.And))
		must(mpi.AllreduceValue(ctx, w, mpi.Loc[int]{}, mpi.MaxLoc))
		must(mpi.AllreduceValue(ctx, w, 1, Sum))
		must(mpi.AllreduceValue(ctx, w, 1, func(dst, a, b []int) { mpi.Sum(dst, a, b) }))
		must(0, mpi.ReduceScatter(ctx, w, []int8{1, 2}, []int8{0}, mpi.Prod))
		must(0, mpi.Bcast(ctx, w, []uint16{1}, 0))
	}, func(c *config.Config) { c.Registry = r })
	want := []string{"float64:Sum", "float32:Min", "bool:And", "struct:MaxLoc", "int:", "int:", "int8:Prod", "uint16:"}
	if !slices.Equal(seen, want) {
		t.Errorf("the component saw %q, not %q", seen, want)
	}
}
