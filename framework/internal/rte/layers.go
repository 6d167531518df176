package rte

import (
	"context"
	"errors"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/store"
)

// layers returns the rank's stack, bottom first.
func (r *Rank) layers() []checkpoint.Layer {
	return []checkpoint.Layer{
		// A launcher's descriptor cannot be opened twice, so the bootstrap only hears the states.
		{Name: "bootstrap", Enter: r.boots.Enter},
		{Name: "store", Enter: r.enterStore},
		reopening("oob", &r.oobs, r.openOOB, r.Messenger.Disconnect),
		{Name: "memory", Enter: r.enterMemory},
		reopening("btl", &r.btls, r.openBTL, func() {}),
		{Name: "matching", Enter: r.enterMatching},
		reopening("coll", &r.colls, r.openColl, r.releaseColl),
	}
}

// reopening returns a layer whose modules are closed and selected anew. open
// sets *modules, and release ends whatever uses them.
func reopening[T framework.Module](name string, modules **framework.Selection[T], open func(context.Context) error, release func()) checkpoint.Layer {
	shut := func() error {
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
		if state == checkpoint.RestartPre || state == checkpoint.Terminate || state == checkpoint.Restart && err != nil {
			return errors.Join(err, shut())
		}
		return err
	}}
}

func (r *Rank) openOOB(ctx context.Context) (err error) {
	if r.oobs, err = oob.Framework.Select(ctx, r.registry(), r.Settings()); err != nil {
		return err
	}
	if err := r.Messenger.Connect(ctx, r.Settings(), r.Identity(), r.boot, r.oobs, r.oobFence); err != nil {
		return err
	}
	return r.checkParams(ctx)
}

func (r *Rank) enterStore(ctx context.Context, state checkpoint.State) (err error) {
	if r.stores == nil && state == checkpoint.Restart && store.Dir.Get(r.Settings().Params) != "" {
		r.Store, r.stores, err = store.Open(ctx, r.registry(), r.Settings())
	}
	if r.stores == nil {
		return err
	}
	if err = r.stores.Enter(ctx, state); state == checkpoint.Terminate {
		err = errors.Join(err, r.stores.Close())
	}
	return err
}

// enterMemory opens its module only once, since the program keeps its memory across a restart.
func (r *Rank) enterMemory(ctx context.Context, state checkpoint.State) (err error) {
	if r.memories == nil && state == checkpoint.Restart {
		if r.memories, err = memory.Framework.Select(ctx, r.registry(), r.Settings()); err != nil {
			return err
		}
		r.Memory = memory.NewSpace(r.memories.Modules[0].Module)
		if r.subscribers, err = memory.Subscribers.Select(ctx, r.registry(), r.Settings()); err != nil {
			return err
		}
		for _, s := range r.subscribers.Modules {
			r.Memory.Subscribe(s.Module) // until the Space closes
		}
	}
	if r.memories == nil {
		return nil
	}
	if err = r.memories.Enter(ctx, state); state == checkpoint.Terminate {
		err = errors.Join(err, r.memories.Close())
		r.Memory.Close()
	}
	if r.subscribers == nil {
		return err
	}
	if err = errors.Join(err, r.subscribers.Enter(ctx, state)); state == checkpoint.Terminate {
		err = errors.Join(err, r.subscribers.Close())
	}
	return err
}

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

func (r *Rank) openColl(ctx context.Context) error {
	colls, err := coll.Framework.Select(ctx, r.registry(), r.Settings())
	r.colls = colls
	return agreeOnModules(ctx, r, colls, err)
}
