// Package storetest is the conformance suite for store components.
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/store"
)

// Run checks a component, with parameters given as NAME=VALUE.
func Run(t *testing.T, c store.Component, params ...string) {
	t.Helper()
	testjob.Test(t, cases(c, params))
}

// Check is Run outside a test. It passes each case's outcome to report.
func Check(ctx context.Context, c store.Component, report func(name string, err error), params ...string) {
	testjob.Check(ctx, cases(c, params), report)
}

func cases(c store.Component, params []string) []testjob.Case {
	with := func(check func(context.Context, snapshot.Store) error) func(context.Context) error {
		return func(ctx context.Context) error {
			dir := filepath.Join(os.TempDir(), "mca-storetest-"+rand.Text())
			defer os.RemoveAll(dir)
			modules, _, err := testjob.Open(ctx, store.Framework, c, params)
			if err != nil {
				return err
			}
			defer modules.Close()
			s, err := modules.Modules[0].Module.At(ctx, dir)
			if err != nil {
				return err
			}
			err = check(ctx, s)
			left, _ := s.List(ctx) // This only cleans up. The checks have tested List.
			for name := range left {
				err = errors.Join(err, s.Remove(ctx, name))
			}
			return err
		}
	}
	return []testjob.Case{
		{Name: "Files", Check: with(files)},
		{Name: "Errors", Check: with(failures)},
		{Name: "OnePublisherWins", Check: with(onePublisherWins)},
	}
}

func expectList(ctx context.Context, s snapshot.Store, want map[string]int64) error {
	if got, err := s.List(ctx); err != nil || !maps.Equal(got, want) {
		return errors.Join(fmt.Errorf("the list is %v, not %v", got, want), err)
	}
	return nil
}

func files(ctx context.Context, s snapshot.Store) error {
	long, part := testjob.Pattern(0, 20<<20+1), make([]byte, 5<<20)
	err := errors.Join(
		expectList(ctx, s, nil),
		s.Put(ctx, "1/long", bytes.NewReader(long)), s.Put(ctx, "1/empty", bytes.NewReader(nil)),
		s.Publish(ctx, "top", []byte("abc")),
		expectList(ctx, s, map[string]int64{"1/long": int64(len(long)), "1/empty": 0, "top": 3}),
		s.ReadAt(ctx, "1/long", part, int64(len(long)-len(part))),
		s.Remove(ctx, "1/long"), s.Remove(ctx, "1/long"), s.Remove(ctx, "1/empty"),
		expectList(ctx, s, map[string]int64{"top": 3}),
	)
	if err == nil && !bytes.HasSuffix(long, part) {
		return errors.New("a range came back wrong")
	}
	return err
}

func failures(ctx context.Context, s snapshot.Store) error {
	expect := func(what string, err, want error) error {
		if !errors.Is(err, want) {
			return errors.Join(fmt.Errorf("%s must fail with %w", what, want), err)
		}
		return nil
	}
	if s.Put(ctx, "1/broken", iotest.ErrReader(errors.New("broken"))) == nil {
		return errors.New("a Put whose reader failed succeeded")
	}
	return errors.Join(
		s.Publish(ctx, "1/short", []byte("abc")),
		expect("reading a missing file", s.ReadAt(ctx, "1/missing", make([]byte, 1), 0), fs.ErrNotExist),
		expect("reading over the end", s.ReadAt(ctx, "1/short", make([]byte, 3), 1), io.ErrUnexpectedEOF),
		expect("reading beyond the end", s.ReadAt(ctx, "1/short", make([]byte, 1), 9), io.ErrUnexpectedEOF),
	)
}

func onePublisherWins(ctx context.Context, s snapshot.Store) error {
	var winners, winner atomic.Int32
	err := testjob.Each(ctx, 8, func(ctx context.Context, i int) error {
		err := s.Publish(ctx, "1/manifest", testjob.Pattern(i, 1000))
		if err == nil {
			winners.Add(1)
			winner.Store(int32(i))
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
	got := make([]byte, 1000)
	err = errors.Join(err, s.ReadAt(ctx, "1/manifest", got, 0))
	if err == nil && (winners.Load() != 1 || !bytes.Equal(got, testjob.Pattern(int(winner.Load()), 1000))) {
		return fmt.Errorf("%d publishers won, or the file is not the winner's", winners.Load())
	}
	return errors.Join(err, expectList(ctx, s, map[string]int64{"1/manifest": 1000}))
}
