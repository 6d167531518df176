// Package testjob owns what the conformance suites and mpitest share: cases with a time limit,
// checks for leaks, and jobs that run inside one process.
package testjob

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Case is one check of a component.
type Case struct {
	Name  string
	Check func(ctx context.Context) error
}

// caseTimeout is how long a case may run.
const caseTimeout = 2 * time.Minute

// Run gives up on a case that hangs, even if it ignores its context.
func (c Case) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- c.Check(ctx) }()
	select {
	case err := <-result:
		return err
	case <-time.After(caseTimeout):
		return fmt.Errorf("still running after %v", caseTimeout)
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
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(b) // It never fails.
	return b
}
