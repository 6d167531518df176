package framework

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mca/mca/params"
)

// A Registry knows frameworks, their components and all their parameters.
// Registering opens nothing. The zero Registry is empty and ready to use.
type Registry struct {
	mu         sync.Mutex
	frameworks map[string]anyComponentSet
	specs      []params.Spec
	finders    []Finder
	reserved   []string
	searched   []string
}

// Default is the registry that programs and the mca command use.
var Default = new(Registry)

// An anyComponentSet is a componentSet of any module type, so that one map can hold them all.
type anyComponentSet interface {
	specs() [][]params.Spec
	check(r *Registry, set *params.Set) error
	describe(ctx context.Context, s Settings) Info
}

// A componentSet holds one framework's components. It is never changed in place, so copies can share it.
type componentSet[T Module] struct {
	*Framework[T]
	components []Component[T]
}

func validName(name string) bool {
	return name != "" && name[0] >= 'a' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// Register adds c to the default registry, as a component's package does in
// its init function. It panics if RegisterIn fails.
func (f *Framework[T]) Register(c Component[T]) {
	if err := f.RegisterIn(Default, c); err != nil {
		panic(err)
	}
}

// RegisterIn adds the framework and the components to r.
func (f *Framework[T]) RegisterIn(r *Registry, components ...Component[T]) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := componentSet[T]{Framework: f}
	if existing, ok := r.frameworks[f.Name]; ok {
		s, ok = existing.(componentSet[T])
		if !ok || s.Framework != f {
			return fmt.Errorf("another framework is already called %s", f.Name)
		}
	}
	for _, c := range components {
		switch {
		case !validName(c.Name):
			return fmt.Errorf("%s component %q: a name is lower-case letters and digits", f.Name, c.Name)
		case c.Open == nil:
			return fmt.Errorf("%s component %s has no Open function", f.Name, c.Name)
		case slices.Contains(s.names(), c.Name):
			return fmt.Errorf("%s already has a component called %s", f.Name, c.Name)
		}
		s.components = append(slices.Clip(s.components), c)
	}
	if r.frameworks == nil {
		r.frameworks = map[string]anyComponentSet{}
	}
	r.frameworks[f.Name] = s
	return nil
}

func (f *Framework[T]) componentsIn(r *Registry) componentSet[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, ok := r.frameworks[f.Name].(componentSet[T]); ok {
		return s
	}
	return componentSet[T]{Framework: f}
}

// Declare adds parameters that belong to no framework, such as a program's own.
func (r *Registry) Declare(specs ...params.Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.specs = append(r.specs, specs...)
}

// Specs returns every parameter that r knows.
func (r *Registry) Specs() []params.Spec {
	groups := [][]params.Spec{{logLevel.Spec, logFormat.Spec}}
	for _, c := range r.sorted() {
		groups = append(groups, c.specs()...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(append(groups, r.specs)...)
}

// Check returns an error if a selection in set names a component that r does not have.
func (r *Registry) Check(set *params.Set) error {
	for _, c := range r.sorted() {
		if err := c.check(r, set); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) sorted() []anyComponentSet {
	r.mu.Lock()
	defer r.mu.Unlock()
	var frameworks []anyComponentSet
	for _, name := range slices.Sorted(maps.Keys(r.frameworks)) {
		frameworks = append(frameworks, r.frameworks[name])
	}
	return frameworks
}

func (s componentSet[T]) names() []string {
	var names []string
	for _, c := range s.components {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return names
}

// specs returns the parameters of the framework and its components. They come in groups that the
// caller joins once, because a Spec is large and every rank lists them all as it starts.
func (s componentSet[T]) specs() [][]params.Spec {
	groups := [][]params.Spec{{s.selection().Spec, Verbosity(s.Name).Spec}, s.Params}
	for _, c := range s.components {
		groups = append(groups, []params.Spec{s.priority(c).Spec}, c.Params)
	}
	return groups
}

// byPriority returns the components, with the highest priority first.
func (s componentSet[T]) byPriority(set *params.Set) []Component[T] {
	return slices.SortedFunc(slices.Values(s.components), func(a, b Component[T]) int {
		return cmp.Or(cmp.Compare(s.priority(b).Get(set), s.priority(a).Get(set)), cmp.Compare(a.Name, b.Name))
	})
}
