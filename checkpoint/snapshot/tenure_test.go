package snapshot_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/mca/mca/checkpoint/snapshot"
)

func numbers(t *testing.T, store snapshot.Store) []int {
	return must(snapshot.List(t.Context(), store)).Numbers
}

func TestDirectoryEmptiedUnderARun(t *testing.T) {
	path := t.TempDir()
	store := open(t, path)
	old := claim(t, store)
	must(write(t, store, old, 1, []int64{1})())

	must(0, os.RemoveAll(path))
	must(write(t, store, old, 2, []int64{2})()) // Nobody else has moved in.

	must(0, os.RemoveAll(path))
	must(write(t, store, claim(t, store), 1, []int64{3})()) // This run has the same job id and generation.
	_, placeErr := old.Place(t.Context(), 3)
	for _, err := range []error{placeErr, old.Prune(t.Context(), 0, nil), old.Finish(t.Context(), snapshot.Run{})} {
		if !errors.Is(err, snapshot.ErrSuperseded) {
			t.Error("the old run gets ", err)
		}
	}
	// The old run gives up an attempt whose file had the same name.
	snapshot.Place{Number: 1, Generation: 1, Attempt: 1}.Discard(t.Context(), store, 0)
	d := must(snapshot.List(t.Context(), store))
	if err := d.Verify(t.Context(), must(d.Manifest(t.Context(), 1))); err != nil || len(d.Numbers) != 1 {
		t.Errorf("left %v: %v", d.Numbers, err)
	}
}

// unreadable fails to read one file.
type unreadable struct {
	snapshot.Store
	name string
}

func (u *unreadable) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if name == u.name {
		return fs.ErrPermission
	}
	return u.Store.ReadAt(ctx, name, p, offset)
}

func TestOnlyGoodSnapshotsCountAsKept(t *testing.T) {
	for name, spoil := range map[string]func(path string, store *unreadable) error{
		"unreadable": func(_ string, store *unreadable) error { store.name = "3/manifest.json"; return nil },
		"damaged":    func(path string, _ *unreadable) error { return os.Truncate(path+"/3/manifest.json", 9) },
		"no data":    func(path string, _ *unreadable) error { return os.Remove(path + "/3/g1-a3-r0.data") },
		"short data": func(path string, _ *unreadable) error { return os.Truncate(path+"/3/g1-a3-r0.data", 1) },
	} {
		path := t.TempDir()
		store := &unreadable{Store: open(t, path)}
		tenure := claim(t, store)
		for attempt := 1; attempt <= 3; attempt++ {
			must(write(t, store, tenure, attempt, []int64{1})())
			must(0, tenure.Prune(t.Context(), 2, nil))
		}
		must(0, spoil(path, store))
		must(write(t, store, tenure, 4, []int64{1})())
		must(0, tenure.Prune(t.Context(), 2, nil))
		if got := numbers(t, store); !slices.Equal(got, []int{4, 3, 2}) {
			t.Errorf("%s: left %v", name, got)
		}
	}
}

func TestUsersManifestIsNotRemoved(t *testing.T) {
	store := open(t, t.TempDir())
	must(0, store.Publish(t.Context(), "1/manifest.json", []byte(`{"name": "a web page"}`)))
	tenure := claim(t, store)
	must(write(t, store, tenure, 1, []int64{1})())
	must(0, tenure.Prune(t.Context(), 1, nil))
	err := must(snapshot.List(t.Context(), store)).Remove(t.Context(), 1)
	if got := numbers(t, store); err == nil || !slices.Equal(got, []int{2, 1}) {
		t.Errorf("left %v: %v", got, err)
	}
}

func TestManifestMustNameAProgram(t *testing.T) {
	store := open(t, t.TempDir())
	tenure := claim(t, store)
	write(t, store, tenure, 1, nil)
	place := snapshot.Place{Number: 1, Generation: 1, Attempt: 1}
	for _, programs := range [][]snapshot.Program{nil, {{Ranks: 1}}} {
		_, err := tenure.Publish(t.Context(), place, snapshot.Run{Programs: programs}, make([]snapshot.Share, 1))
		if err == nil || len(numbers(t, store)) > 0 {
			t.Errorf("programs %v were published: %v", programs, err)
		}
	}
}

// counted counts the reads, and the files that are listed.
type counted struct {
	snapshot.Store
	cost int
}

func (c *counted) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	c.cost++
	return c.Store.ReadAt(ctx, name, p, offset)
}

func (c *counted) List(ctx context.Context) (map[string]int64, error) {
	files, err := c.Store.List(ctx)
	c.cost += len(files)
	return files, err
}

func TestCostDoesNotGrowWithKeptSnapshots(t *testing.T) {
	const snapshots = 60
	cost := func(keep int) int {
		store := &counted{Store: open(t, t.TempDir())}
		tenure := claim(t, store)
		for attempt := range keep + snapshots {
			if attempt == keep {
				store.cost = 0
			}
			must(write(t, store, tenure, attempt, []int64{1})())
			must(0, tenure.Prune(t.Context(), keep, nil))
		}
		cost := store.cost
		if files := must(store.List(t.Context())); len(files) != 2*keep+1 {
			panic(fmt.Sprint("keeping ", keep, " left ", len(files), " files"))
		}
		return cost
	}
	if few, many := cost(8), cost(120); many > few*3/2 {
		t.Errorf("%d snapshots cost %d with 8 kept, and %d with 120", snapshots, few, many)
	}
}
