package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

// ErrSuperseded is the error of a run whose directory a later run has claimed.
var ErrSuperseded = errors.New("a later run has taken over the checkpoint directory")

// A Tenure is one run's right to add snapshots to a directory and to prune it.
// Each run takes the next generation number, which ends the tenure before it.
type Tenure struct {
	store      Store
	generation int
}

// Claim takes the generation after d's, unless another run has since d was listed.
// run counts the job's earlier runs.
func (d *Directory) Claim(ctx context.Context, job string, run int) (*Tenure, error) {
	t := &Tenure{d.store, d.Generation + 1}
	err := d.store.Publish(ctx, generationName(t.generation), fmt.Appendf(nil, "%q %d\n", job, run))
	if errors.Is(err, fs.ErrExist) {
		err = ErrSuperseded
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Owner returns what the latest run gave to Claim, or nothing.
func (d *Directory) Owner(ctx context.Context) (job string, run int) {
	data, _, err := d.read(ctx, generationName(d.Generation))
	if err == nil {
		_, err = fmt.Sscanf(string(data), "%q %d", &job, &run)
	}
	if err != nil {
		return "", 0
	}
	return job, run
}

func (t *Tenure) list(ctx context.Context) (*Directory, error) {
	d, err := List(ctx, t.store)
	if err == nil && d.Generation > t.generation {
		err = ErrSuperseded
	}
	return d, err
}

// Place returns where an attempt writes.
func (t *Tenure) Place(ctx context.Context, attempt int) (Place, error) {
	d, err := t.list(ctx)
	return Place{slices.Max(append(d.Numbers, 0)) + 1, t.generation, attempt}, err
}

// Publish makes a snapshot of the shares, once it sees all their data.
func (t *Tenure) Publish(ctx context.Context, place Place, run Run, shares []Share) (*Manifest, error) {
	if err := CheckShares(shares); err != nil {
		return nil, err
	}
	d, err := t.list(ctx)
	if err != nil {
		return nil, err
	}
	for rank := range shares {
		if _, ok := d.files[place.file(rank)]; !ok {
			return nil, fmt.Errorf("rank 0 cannot see the file that rank %d wrote; checkpoint_dir must be shared by all ranks", rank)
		}
	}
	m := &Manifest{Number: place.Number, Generation: t.generation, Created: time.Now().UTC(), Run: run, Ranks: len(shares), Shares: shares}
	data, err := m.encode()
	if err = errors.Join(err, d.CheckFiles(m)); err != nil {
		return nil, err
	}
	return m, t.store.Publish(ctx, manifestName(m.Number), data)
}

// Prune deletes all but the newest keep snapshots, not counting those known to
// be damaged or foreign, and the data of attempts that failed. No attempt may be writing.
// It never touches what a later generation or a newer format has made.
func (t *Tenure) Prune(ctx context.Context, keep int, damaged map[int]bool) error {
	d, err := t.list(ctx)
	if err != nil {
		return err
	}
	spared, needed := map[int]bool{}, map[string]bool{} // snapshots; data files
	opaque := map[int]bool{}                            // spared, with files that cannot be told
	for _, number := range d.Numbers {
		m, err := d.Manifest(ctx, number)
		if _, broken := errors.AsType[*DamageError](err); err != nil {
			spared[number] = !broken || keep > 0
			opaque[number] = spared[number]
			continue
		}
		if spared[number] = keep > 0 || m.Generation > t.generation; !spared[number] {
			continue
		}
		for c := range m.Chunks {
			needed[c.File] = true
		}
		if m.Foreign != nil && number == d.Numbers[0] && m.Generation == t.generation {
			return m.Foreign // so the file system makes them all look foreign
		}
		if !damaged[number] && m.Foreign == nil {
			keep--
		}
	}
	return d.remove(ctx, func(number int) bool { return !spared[number] }, func(name string) bool {
		return !needed[name] && !opaque[numberIn(dataFile, 1, name)] && numberIn(dataFile, 2, name) <= t.generation
	})
}

// Finish records that the run came to its end.
func (t *Tenure) Finish(ctx context.Context, run Run) error {
	data, err := json.Marshal(run)
	if err != nil {
		return err
	}
	return t.store.Publish(ctx, finishedName(t.generation), data)
}
