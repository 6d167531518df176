package rte

import (
	"context"
	"errors"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/memory"
)

// enterMemory keeps one Space, since the program keeps its memory across a restart. Its modules stay open too,
// unless the process is to be saved.
func (r *Rank) enterMemory(ctx context.Context, state checkpoint.State) error {
	if r.memories == nil && state == checkpoint.Restart {
		if err := r.openMemory(ctx); err != nil {
			return err
		}
	}
	var err error
	if r.memories != nil {
		err = errors.Join(r.memories.Enter(ctx, state), r.subscribers.Enter(ctx, state))
	}
	saving := r.memories != nil && state == checkpoint.RestartPre && r.saving
	for i := 0; saving && i < len(r.subscribers.Modules); i++ {
		r.unsubscribe[i]()
		r.Memory.Subscribe(releaser{r.subscribers.Modules[i].Module})()
	}
	if saving || r.memories != nil && state == checkpoint.Terminate {
		err = errors.Join(err, r.closeMemory())
	}
	if r.Memory != nil && state == checkpoint.Terminate {
		r.Memory.Close()
	}
	return err
}

func (r *Rank) openMemory(ctx context.Context) error {
	modules, err := memory.Framework.Select(ctx, r.registry(), r.Settings())
	if err != nil {
		return err
	}
	if r.subscribers, err = memory.Subscribers.Select(ctx, r.registry(), r.Settings()); err != nil {
		return errors.Join(err, modules.Close())
	}
	r.memories = modules
	if r.Memory == nil {
		r.Memory = memory.NewSpace(modules.Modules[0].Module)
	} else {
		r.Memory.Replace(modules.Modules[0].Module)
	}
	for _, s := range r.subscribers.Modules {
		r.unsubscribe = append(r.unsubscribe, r.Memory.Subscribe(s.Module))
	}
	return nil
}

func (r *Rank) closeMemory() error {
	sight, err := min(r.Memory.Sees(), memory.Calls), r.memories.Close()
	r.Memory.Replace(sight)
	for _, cancel := range r.unsubscribe {
		cancel()
	}
	err = errors.Join(err, r.subscribers.Close())
	r.memories, r.subscribers, r.unsubscribe = nil, nil, nil
	return err
}

// A releaser tells a subscriber that is about to close that all mappings are released, so that it takes none for a
// leak. The subscriber that replaces it is told of them again.
type releaser struct{ to memory.Subscriber }

func (r releaser) Mapped(region memory.Region) { r.to.Released(region) }
func (releaser) Released(memory.Region)        {}
