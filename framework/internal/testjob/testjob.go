// Package testjob holds what the conformance suites share: cases with a
// watchdog, and jobs that run inside one process.
package testjob

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

// A Case is one check of a component.
type Case struct {
	Name  string
	Check func(ctx context.Context) error
}

const watchdog = 2 * time.Minute

// Run gives up on a case that hangs, even if it ignores its context.
func (c Case) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- c.Check(ctx) }()
	select {
	case err := <-result:
		return err
	case <-time.After(watchdog):
		return fmt.Errorf("still running after %v", watchdog)
	}
}

// Test runs the cases as subtests, and checks that they leave no descriptor open.
func Test(t *testing.T, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			before := Resources()
			if err := errors.Join(c.Run(t.Context()), Leaked(before)); err != nil {
				t.Fatal(err)
			}
		})
	}
}

// Check runs the cases, and passes each outcome to report.
func Check(ctx context.Context, cases []Case, report func(name string, err error)) {
	for _, c := range cases {
		report(c.Name, c.Run(ctx))
	}
}

// Each runs f for 0 to n-1 side by side. The first error ends the others' context, and is returned.
func Each(ctx context.Context, n int, f func(ctx context.Context, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for i := range n {
		g.Go(func() error {
			if err := f(ctx, i); err != nil {
				return fmt.Errorf("rank %d of %d: %w", i, n, err)
			}
			return nil
		})
	}
	return g.Wait()
}

// Pattern returns bytes that differ with the seed and do not repeat.
func Pattern(seed, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(b) // it never fails
	return b
}

// Settings resolves NAME=VALUE settings for the components in r.
func Settings(r *framework.Registry, given []string) (framework.Settings, error) {
	settings, err := Parse(given)
	if err != nil {
		return framework.Settings{}, err
	}
	set, err := params.Resolve(append(framework.Default.Specs(), r.Specs()...), settings)
	if err != nil {
		return framework.Settings{}, err
	}
	if unknown := set.Unknown(); len(unknown) > 0 {
		return framework.Settings{}, params.Unknown(unknown[0], set.Names())
	}
	return framework.NewSettings(set, nil), nil
}

// Parse reads NAME=VALUE settings.
func Parse(given []string) ([]params.Setting, error) {
	var settings []params.Setting
	for _, text := range given {
		s, err := params.ParseFlag(text)
		if err != nil {
			return nil, err
		}
		settings = append(settings, s)
	}
	return settings, nil
}

// Open opens a component as its framework would, with NAME=VALUE settings.
func Open[T framework.Module](ctx context.Context, f *framework.Framework[T], c framework.Component[T], given []string) (*framework.Selection[T], framework.Settings, error) {
	var r framework.Registry
	c.Plugin = "" // it is wanted, named or not
	if f.Rule == framework.PickNamed {
		given = append([]string{f.Name + "=" + c.Name}, given...)
	}
	if err := f.RegisterIn(&r, c); err != nil {
		return nil, framework.Settings{}, err
	}
	s, err := Settings(&r, given)
	if err != nil {
		return nil, s, err
	}
	modules, err := f.Select(ctx, &r, s)
	return modules, s, err
}
