package framework

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mca/mca/params"
)

// A Finder adds to r the components that are not linked in, such as plugins. It
// need only learn the parameters of those that s selects, unless all is set.
type Finder func(ctx context.Context, r *Registry, s Settings, all bool) error

// AddFinder makes Resolve consult f.
func (r *Registry) AddFinder(f Finder) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finders = append(r.finders, f)
}

// Reserve says that parameter names with this prefix belong to a component that
// is installed and not in use, so that they are not unknown.
func (r *Registry) Reserve(prefix string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved = append(r.reserved, prefix)
}

// Reserved reports whether a name has a prefix that was reserved.
func (r *Registry) Reserved(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.reserved, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Resolve returns a copy of r with what its finders add for these settings, and
// the settings resolved against that. all is for listing every component.
func (r *Registry) Resolve(ctx context.Context, settings []params.Setting, all bool) (*Registry, *params.Set, error) {
	r.mu.Lock()
	full := &Registry{catalogs: maps.Clone(r.catalogs), specs: slices.Clone(r.specs)}
	finders := r.finders
	r.mu.Unlock()
	set, err := params.Resolve(full.Specs(), settings)
	for _, find := range finders {
		if err == nil {
			err = find(ctx, full, NewSettings(set, io.Discard), all)
		}
		if err == nil {
			set, err = params.Resolve(full.Specs(), settings)
		}
	}
	return full, set, err
}

// Has reports whether r has a component of the framework with this name.
func (f *Framework[T]) Has(r *Registry, name string) bool {
	return slices.Contains(f.shelfIn(r).names(), name)
}
