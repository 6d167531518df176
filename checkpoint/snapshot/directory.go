package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
)

// maxManifest is enough for tens of terabytes of state.
const maxManifest = 2 << 30

var (
	manifestFile   = regexp.MustCompile(`^([1-9]\d{0,8})/manifest\.json$`)
	generationFile = regexp.MustCompile(`^runs/([1-9]\d{0,8})$`)
)

func manifestName(number int) string { return fmt.Sprint(number, "/manifest.json") }
func generationName(n int) string    { return fmt.Sprint("runs/", n) }
func finishedName(n int) string      { return generationName(n) + ".finished" }

// numberIn returns the group'th number in a name, or -1 if it is no such name.
func numberIn(pattern *regexp.Regexp, group int, name string) int {
	if m := pattern.FindStringSubmatch(name); m != nil {
		n, _ := strconv.Atoi(m[group]) // the patterns admit only digits
		return n
	}
	return -1
}

// A Directory is what a store held when it was listed.
type Directory struct {
	store Store
	files map[string]int64
	// Numbers are those of the snapshots, newest first.
	Numbers []int
	// Generation is that of the latest run, or 0.
	Generation int
}

// List looks at a store.
func List(ctx context.Context, store Store) (*Directory, error) {
	files, err := store.List(ctx)
	d := &Directory{store: store, files: files}
	for name := range files {
		if n := numberIn(manifestFile, 1, name); n > 0 {
			d.Numbers = append(d.Numbers, n)
		}
		d.Generation = max(d.Generation, numberIn(generationFile, 1, name), numberIn(dataFile, 2, name))
	}
	slices.Sort(d.Numbers)
	slices.Reverse(d.Numbers)
	return d, err
}

func (d *Directory) read(ctx context.Context, name string) (data []byte, foreign string, err error) {
	size, ok := d.files[name]
	if !ok {
		return nil, "", fs.ErrNotExist
	}
	if size < 0 || size > maxManifest {
		return nil, "", &DamageError{name, "is over the limit of 2 GiB"}
	}
	data = make([]byte, size)
	if guard, ok := d.store.(Guard); ok {
		foreign, err = guard.ReadOwn(ctx, name, data)
		return data, foreign, err
	}
	return data, "", d.store.ReadAt(ctx, name, data, 0)
}

// Manifest reads a snapshot's manifest.
func (d *Directory) Manifest(ctx context.Context, number int) (*Manifest, error) {
	name := manifestName(number)
	data, foreign, err := d.read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no snapshot %d (there are %v)", number, d.Numbers)
	} else if err != nil {
		return nil, err
	}
	m, err := decodeManifest(name, data)
	if err != nil {
		return nil, err
	}
	if m.Number = number; foreign != "" { // the folder's number counts, whatever the file claims
		m.Foreign = &DamageError{name, foreign}
	}
	return m, nil
}

// Newest returns the manifest of the given snapshot, or for 0 the newest that
// can be read. It returns nil if there are no snapshots.
func (d *Directory) Newest(ctx context.Context, number int) (*Manifest, error) {
	if number > 0 {
		return d.Manifest(ctx, number)
	}
	var damage error
	for _, number := range d.Numbers {
		m, err := d.Manifest(ctx, number)
		if _, damaged := errors.AsType[*DamageError](err); !damaged {
			return m, err
		}
		damage = errors.Join(damage, err)
	}
	return nil, damage
}

// Finished returns the latest run, if it ran to its end.
func (d *Directory) Finished(ctx context.Context) (run Run, ok bool) {
	data, foreign, err := d.read(ctx, finishedName(d.Generation))
	return run, err == nil && foreign == "" && json.Unmarshal(data, &run) == nil
}

// CheckFiles reports a data file of the snapshot that is missing or short. So
// a manifest that passes claims no more data than there is.
func (d *Directory) CheckFiles(m *Manifest) error {
	claimed := map[string]int64{}
	for c := range m.Chunks {
		claimed[c.File] += int64(c.Stored)
		if size, ok := d.files[c.File]; !ok {
			return &DamageError{c.File, "is missing"}
		} else if size-int64(c.Stored) < c.Offset || size < claimed[c.File] {
			return &DamageError{c.File, "is too short"}
		}
	}
	return nil
}

// Verify reads all of a snapshot's data and checks it.
func (d *Directory) Verify(ctx context.Context, m *Manifest) error {
	f := &fetcher{store: d.store}
	for c := range m.Chunks {
		if err := f.chunk(ctx, c, grown(&f.plain, c.Size)); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes a snapshot.
func (d *Directory) Remove(ctx context.Context, number int) error {
	return d.remove(ctx, func(n int) bool { return n == number }, func(name string) bool { return numberIn(dataFile, 1, name) == number })
}

// remove deletes manifests first, so that no snapshot is ever left without its data.
func (d *Directory) remove(ctx context.Context, snapshot func(number int) bool, data func(name string) bool) error {
	var doomed []string
	for _, number := range slices.Backward(d.Numbers) {
		if snapshot(number) {
			doomed = append(doomed, manifestName(number))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		if dataFile.MatchString(name) && data(name) {
			doomed = append(doomed, name)
		}
	}
	for _, name := range doomed {
		if err := d.store.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// Forget deletes the record that the latest run finished, so that resuming starts afresh.
func (d *Directory) Forget(ctx context.Context) error {
	return d.store.Remove(ctx, finishedName(d.Generation))
}
