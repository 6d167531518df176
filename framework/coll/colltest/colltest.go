// Package colltest is the conformance suite for coll components.
package colltest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/testjob"
)

// Run checks every collective that a component is able to do against a serial
// reference: on many numbers of ranks, from every root, on empty and long
// buffers, in place and not. A coll.Scheduler has some of the calls recorded. Parameters are given as NAME=VALUE.
func Run(t *testing.T, c coll.Component, params ...string) {
	t.Helper()
	var all []coll.Kind
	for kind := coll.Barrier; kind <= coll.Alltoall; kind++ {
		all = append(all, kind)
	}
	RunKinds(t, c, all, params...)
}

// RunKinds is Run for some of the collectives.
func RunKinds(t *testing.T, c coll.Component, kinds []coll.Kind, params ...string) {
	t.Helper()
	var cases []testjob.Case
	for _, n := range []int{2, 3, 4, 5, 6, 7, 8, 9, 16, 33} {
		var calls []*callCase
		for _, kind := range kinds {
			calls = append(calls, casesOf(kind, n)...)
		}
		cases = append(cases, testjob.Case{Name: fmt.Sprint(n, "Ranks"), Check: func(ctx context.Context) error {
			mesh := testjob.NewMesh(n)
			return testjob.Each(ctx, n, func(ctx context.Context, rank int) error {
				return runRank(ctx, c, params, mesh.Member(rank), calls)
			})
		}})
	}
	testjob.Test(t, cases)
}

// runRank makes the calls as one rank, and checks their results.
func runRank(
	ctx context.Context, c coll.Component, params []string, comm *testjob.Member, calls []*callCase,
) (err error) {
	modules, _, err := testjob.Open(ctx, coll.Framework, c, params)
	if err != nil {
		return err
	}
	module := modules.Modules[0].Module
	binding := module.Bind(comm)
	if scheduler, ok := module.(coll.Scheduler); ok {
		binding = alternate(binding, scheduler, comm)
	}
	defer func() { err = errors.Join(err, binding.Close(), modules.Close()) }()
	ranAny := false
	for i, s := range calls {
		comm.Call = i
		call, want := s.call(comm.Rank())
		sent := slices.Clone(call.Send)
		fit, err := binding.Fit(ctx, &call)
		if err == nil && fit == coll.Unable {
			continue
		}
		ranAny = true
		s.entered.Add(1)
		if err == nil {
			err = binding.Run(ctx, &call)
		}
		switch {
		case err != nil:
		case !bytes.Equal(call.Recv, want):
			err = errors.New("the result is wrong")
		case !s.inPlace && !bytes.Equal(call.Send, sent):
			err = errors.New("the send buffer was changed")
		case s.kind == coll.Barrier && int(s.entered.Load()) < s.n:
			err = errors.New("it returned before all ranks had entered")
		}
		if err != nil {
			return fmt.Errorf("%v: %w", s, err)
		}
	}
	if !ranAny {
		return errors.New("the component is unable to do any of the calls")
	}
	return nil
}
