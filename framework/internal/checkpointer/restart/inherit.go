package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// Inherit returns the parameters that a restart takes over from its snapshot. It runs before any layer is
// open. It fails if the store does, since that may pass. Directory.Take reports whatever else is wrong.
func Inherit(ctx context.Context, r *framework.Registry, s framework.Settings) ([]params.Setting, error) {
	dir := store.Dir.Get(s.Params)
	files, modules, err := store.Open(ctx, r, s)
	if err != nil {
		return nil, err
	}
	defer modules.Close()
	d, err := snapshot.List(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", dir, err)
	}
	number := config.Snapshot.Get(s.Params)
	if !slices.Contains(d.Numbers, number) { // A job that has been started again may have pruned it.
		number = 0
	}
	switch m, err := d.Newest(ctx, number); {
	case m != nil:
		return m.Settings(), nil
	case err != nil && !isDamage(err):
		return nil, fmt.Errorf("cannot restart from %s: %w", dir, err)
	}
	return nil, nil
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*snapshot.DamageError](err)
	return damaged
}
