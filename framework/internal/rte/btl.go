package rte

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/oobtree"
)

// openBTL selects and starts the btl modules. A module that fails to start on any rank is dropped on all.
func (r *Rank) openBTL(ctx context.Context) (err error) {
	r.btls, err = btl.Framework.Select(ctx, r.registry(), r.Settings())
	if err := agreeOnModules(ctx, r, r.btls, err); err != nil {
		return err
	}
	index, _ := r.ID.LocalIndex(r.ID.Rank)
	host := btl.Host{
		Identity: r.Identity(), Sink: r.Engine.Sink(), Wake: r.Engine.Wake, Memory: r.Memory,
		Neighbours: r.Messenger.Group("btl.host", index, len(r.ID.Local), func(i int) int { return r.ID.Local[i] }),
	}
	failures := startFailures{}
	for _, m := range r.btls.Modules {
		host.Lookup = func(ctx context.Context, peer int) ([]byte, error) { return r.modex.lookup(ctx, peer, m.Name) }
		address, err := m.Module.Start(ctx, host)
		if err != nil {
			failures[m.Name] = fault.Of(r.ID.Rank, err)
		}
		r.modex.publish(m.Name, address)
	}
	// This is also the barrier after which every address can be looked up.
	failures, err = oobtree.Agree(ctx, r.World("btl.started"), failures, nil, startFailures.merge)
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		failure := failures[name]
		err = errors.Join(err, r.btls.Drop(name, fmt.Errorf("on rank %d: %s", failure.Rank, failure.Message)))
	}
	return err
}

// startFailures says why btl modules did not start. The key is the component's name.
type startFailures map[string]*fault.Error

func (a startFailures) merge(b startFailures) startFailures {
	for name, failure := range b {
		a[name] = fault.Worse(a[name], failure)
	}
	return a
}
