package rte

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/oobtree"
)

// All members of a communicator must pick the same algorithm for a call. When ranks are frozen, some may be in a call
// that others have yet to begin. So the coll modules stay open, and a restart that could change their choices opens
// a new version beside them. Each communicator then moves on to it at a call that its members have agreed on.

// A CollVersion is a set of coll modules, with the transports that they go by.
type CollVersion struct {
	Number int // It is the same on all ranks.

	rank       *Rank
	modules    *framework.Selection[coll.Module] // It is nil while the layer is closed.
	params     map[string]string
	transports atomic.Pointer[[]string] // It has a name for each rank, from the first time that the rank is frozen.
}

// CollVersions returns the open versions, oldest first. There is always one.
func (r *Rank) CollVersions() []*CollVersion { return *r.colls.Load() }

// NewestColl returns the last of CollVersions.
func (r *Rank) NewestColl() *CollVersion {
	versions := r.CollVersions()
	return versions[len(versions)-1]
}

// Bind binds a communicator to each module, best first. The caller closes the bindings.
func (v *CollVersion) Bind(c coll.Comm) (bindings []coll.Binding) {
	for i := 0; v.modules != nil && i < len(v.modules.Modules); i++ {
		bindings = append(bindings, v.modules.Modules[i].Module.Bind(c))
	}
	return bindings
}

// Scheduler returns the best module that is a coll.Scheduler, or nil.
func (v *CollVersion) Scheduler() coll.Scheduler {
	for i := 0; v.modules != nil && i < len(v.modules.Modules); i++ {
		if s, ok := v.modules.Modules[i].Module.(coll.Scheduler); ok {
			return s
		}
	}
	return nil
}

// Transport names the btl that reached a rank when this version was the newest.
func (v *CollVersion) Transport(rank int) string {
	now := v.rank.Engine.Transport(rank) // This comes first, since it waits while the engine is frozen.
	if then := v.transports.Load(); then != nil {
		return (*then)[rank]
	}
	return now
}

// OnCollClose sets the function that closes all bindings, and moves all communicators to the newest version.
// It runs whenever the coll modules are about to close.
func (r *Rank) OnCollClose(unbind func()) { r.unbindColl = unbind }

func (r *Rank) enterColl(ctx context.Context, state checkpoint.State) (err error) {
	if state == checkpoint.Restart {
		err = r.openColl(ctx)
	}
	if state == checkpoint.Checkpoint && r.frozen {
		r.NewestColl().transports.CompareAndSwap(nil, new(r.Engine.Transports()))
	}
	for _, v := range r.CollVersions() {
		if v.modules != nil && err == nil {
			err = v.modules.Enter(ctx, state)
		}
	}
	closing := state == checkpoint.RestartPre || state == checkpoint.Restart && err != nil
	if closing && !r.frozen || state == checkpoint.Terminate {
		err = errors.Join(err, r.closeColl())
	}
	return err
}

func (r *Rank) openColl(ctx context.Context) error {
	modules, err := coll.Framework.Select(ctx, r.registry(), r.Settings())
	err = agreeOnModules(ctx, r, modules, err)
	newest, settings := r.NewestColl(), map[string]string{}
	for _, e := range r.Settings().Params.Entries() {
		if strings.HasPrefix(e.Name, coll.Framework.Name) {
			settings[e.Name] = e.Value
		}
	}
	if err == nil && newest.modules == nil {
		newest.modules, newest.params = modules, settings
		return nil
	}
	changed := false
	if err == nil {
		changed = !maps.Equal(settings, newest.params) || !slices.Equal(r.Engine.Transports(), *newest.transports.Load())
		changed, err = oobtree.Reduce(ctx, r.World("coll"), changed, func(a, b bool) bool { return a || b })
	}
	if err == nil && changed {
		next := &CollVersion{Number: newest.Number + 1, rank: r, modules: modules, params: settings}
		next.transports.Store(new(r.Engine.Transports()))
		r.colls.Store(new(append(slices.Clone(r.CollVersions()), next)))
		return nil
	}
	if modules != nil {
		err = cmp.Or(err, modules.Close())
	}
	return err
}

// closeColl leaves only the newest version, with no modules.
func (r *Rank) closeColl() (err error) {
	if r.unbindColl != nil {
		r.unbindColl()
	}
	for _, v := range r.CollVersions() {
		if v.modules != nil {
			err = errors.Join(err, v.modules.Close())
		}
		v.modules = nil
		v.transports.Store(nil)
	}
	r.colls.Store(&[]*CollVersion{r.NewestColl()})
	return err
}
