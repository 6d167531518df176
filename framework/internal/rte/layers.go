package rte

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/store"
)

// modules is what each framework has selected for the rank. A field is nil while its layer is closed.
type modules struct {
	boots       *framework.Selection[bootstrap.Module]
	stores      *framework.Selection[store.Module]
	oobs        *framework.Selection[oob.Module]
	memories    *framework.Selection[memory.Module]
	subscribers *framework.Selection[memory.SubscriberModule]
	unsubscribe []func() // These take the subscribers off the Space.
	btls        *framework.Selection[btl.Module]
	colls       atomic.Pointer[[]*CollVersion]
}

// layers returns the rank's stack, bottom first. A layer may use those below it, so checkpoint.Stack opens them in
// this order (the state Restart, which is also the first start) and closes them in reverse (RestartPre or Terminate).
//
// That is why the btl is closed before the oob restarts: a btl looks up its peers' addresses over the oob.
// A restart closes coll, matching, btl and oob, and then opens oob, btl, matching and coll.
//
// A new framework that ranks use gets a row here, and a field in modules.
func (r *Rank) layers() []checkpoint.Layer {
	return []checkpoint.Layer{
		// A launcher's descriptor cannot be opened twice, so the bootstrap only hears the states.
		{Name: "bootstrap", Enter: r.boots.Enter},
		{Name: "store", Enter: r.enterStore},
		reopenedLayer("oob", &r.oobs, r.openOOB, r.Messenger.Disconnect),
		{Name: "memory", Enter: r.enterMemory},
		reopenedLayer("btl", &r.btls, r.openBTL, func() {}),
		{Name: "matching", Enter: r.enterMatching},
		{Name: "coll", Enter: r.enterColl},
		{Name: "trace", Enter: r.enterTrace},
	}
}

// reopenedLayer returns a layer whose modules are closed and selected anew in each restart.
// The function open sets *modules, and release ends whatever uses them before they are closed.
func reopenedLayer[T framework.Module](
	name string, modules **framework.Selection[T], open func(context.Context) error, release func(),
) checkpoint.Layer {
	closeModules := func() error {
		release()
		closing := *modules
		*modules = nil
		return closing.Close()
	}
	return checkpoint.Layer{Name: name, Enter: func(ctx context.Context, state checkpoint.State) error {
		var err error
		if state == checkpoint.Restart {
			err = open(ctx)
		}
		if *modules == nil {
			return err
		}
		if err == nil {
			err = (*modules).Enter(ctx, state)
		}
		failedToOpen := state == checkpoint.Restart && err != nil
		if state == checkpoint.RestartPre || state == checkpoint.Terminate || failedToOpen {
			return errors.Join(err, closeModules())
		}
		return err
	}}
}

// openOOB connects the oob tree, and compares the ranks' parameters before a higher layer relies on them.
func (r *Rank) openOOB(ctx context.Context) (err error) {
	if r.oobs, err = oob.Framework.Select(ctx, r.registry(), r.Settings()); err != nil {
		return err
	}
	if err := r.Messenger.Connect(ctx, r.Settings(), r.Identity(), r.boot, r.oobs, r.oobFence); err != nil {
		return err
	}
	return r.checkParams(ctx)
}

// enterStore opens the store only once, and only if the ranks write snapshots to a checkpoint directory.
func (r *Rank) enterStore(ctx context.Context, state checkpoint.State) (err error) {
	if r.stores == nil && state == checkpoint.Restart && !r.images && store.Dir.Get(r.Settings().Params) != "" {
		r.Store, r.stores, err = store.Open(ctx, r.registry(), r.Settings())
	}
	if r.stores == nil {
		return err
	}
	err = r.stores.Enter(ctx, state)
	if state == checkpoint.Terminate {
		err = errors.Join(err, r.stores.Close())
	}
	return err
}

// enterMatching gives the btl modules to the p2p engine, and takes them away before they are closed.
func (r *Rank) enterMatching(_ context.Context, state checkpoint.State) error {
	switch state {
	case checkpoint.Restart:
		return r.Engine.Attach(r.btls, r.Settings().Params)
	case checkpoint.RestartPre, checkpoint.Terminate:
		r.Engine.Detach()
	default:
	}
	return nil
}

// agreeOnModules leaves each rank with the modules that all ranks have, so that both ends of a channel choose alike.
// If Select failed on one rank, it fails on all.
func agreeOnModules[T framework.Module](
	ctx context.Context, r *Rank, modules *framework.Selection[T], selectErr error,
) error {
	var mine []string
	if selectErr == nil {
		for _, m := range modules.Modules {
			mine = append(mine, m.Name)
		}
	}
	common, err := oobtree.Agree(ctx, r.World("modules"), slices.Clone(mine), selectErr, func(a, b []string) []string {
		return slices.DeleteFunc(a, func(name string) bool { return !slices.Contains(b, name) })
	})
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		err = oobtree.LostTo(failure)
	}
	if err != nil {
		return cmp.Or(selectErr, err)
	}
	for _, name := range mine {
		if !slices.Contains(common, name) {
			reason := framework.Decline("some other rank cannot use it (see mca info there)")
			err = errors.Join(err, modules.Drop(name, reason))
		}
	}
	return err
}
