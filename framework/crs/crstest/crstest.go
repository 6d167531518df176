// Package crstest is the conformance suite for crs components.
package crstest

import (
	"context"
	"errors"
	"testing"

	"github.com/mca/mca/framework/crs"
	"github.com/mca/mca/framework/internal/testjob"
)

// Run checks a component. Parameters are given as NAME=VALUE. A crs.Imager is tried on real processes in namespaces of
// their own, which takes Linux and root.
func Run(t *testing.T, c crs.Component, params ...string) {
	t.Helper()
	with := func(check func(context.Context, crs.Module) error) func(context.Context) error {
		return func(ctx context.Context) error {
			modules, _, err := testjob.Open(ctx, crs.Framework, c, params)
			if err != nil {
				return err
			}
			defer modules.Close()
			return check(ctx, modules.Modules[0].Module)
		}
	}
	closeTwice := func(_ context.Context, m crs.Module) error { return errors.Join(m.Close(), m.Close()) }
	cases := []testjob.Case{{Name: "CloseTwice", Check: with(closeTwice)}}
	for name, check := range imagerChecks {
		cases = append(cases, testjob.Case{Name: name, Check: with(func(ctx context.Context, m crs.Module) error {
			imager, ok := m.(crs.Imager)
			if !ok {
				return nil
			}
			if err := imager.Check(ctx); err != nil {
				return err
			}
			return check(ctx, imager, t.TempDir())
		})})
	}
	testjob.Test(t, cases)
}
