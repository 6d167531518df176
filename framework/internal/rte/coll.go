package rte

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/hw"
)

// Collectives routes one communicator's collectives to the coll modules.
type Collectives struct {
	rank *Rank
	comm coll.Comm

	running hw.Lock        // keeps the bindings' memory from being unmapped under a call
	bound   []coll.Binding // best first; nil until first use, and again after a restart
}

// bindings is the communicators that have state in the coll modules.
type bindings struct {
	mu  sync.Mutex
	all map[*Collectives]bool
}

// Collectives returns the router of a new communicator.
func (r *Rank) Collectives(c coll.Comm) *Collectives { return &Collectives{rank: r, comm: c} }

// Run gives the call to the module that fits it best.
func (c *Collectives) Run(ctx context.Context, call *coll.Call) error {
	c.running.Lock()
	defer c.running.Unlock()
	if c.bound == nil {
		c.bind()
	}
	if call.SendSlices != nil && slices.ContainsFunc(c.bound, needsPacking) {
		call.Pack()
	}
	var best coll.Binding
	bestFit := coll.Unable
	for _, b := range c.bound {
		fit, err := b.Fit(ctx, call)
		if err != nil {
			return err
		}
		if fit > bestFit {
			best, bestFit = b, fit
		}
	}
	if best == nil {
		return fmt.Errorf("no selected coll component can do this %v; allow tuned in the coll parameter", call.Kind)
	}
	return best.Run(ctx, call)
}

func needsPacking(b coll.Binding) bool {
	_, ok := b.(coll.SliceSender)
	return !ok
}

func (c *Collectives) bind() {
	b := &c.rank.bindings
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.rank.colls == nil {
		return
	}
	for _, m := range c.rank.colls.Modules {
		c.bound = append(c.bound, m.Module.Bind(c.comm))
	}
	if b.all == nil {
		b.all = map[*Collectives]bool{}
	}
	b.all[c] = true
}

// Close frees the communicator's state in the modules. A later Run binds it again.
func (c *Collectives) Close() error {
	c.running.Lock()
	defer c.running.Unlock()
	var errs []error
	for _, b := range c.bound {
		errs = append(errs, b.Close())
	}
	c.bound = nil
	b := &c.rank.bindings
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.all, c)
	return errors.Join(errs...)
}

func (b *bindings) release() {
	b.mu.Lock()
	all := slices.Collect(maps.Keys(b.all))
	b.mu.Unlock()
	for _, c := range all {
		if err := c.Close(); err != nil {
			c.rank.Settings().Log.Warn("could not release a communicator", "error", err)
		}
	}
}
