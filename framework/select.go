package framework

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/params"
)

// Selected is a module and the name of the component that opened it.
type Selected[T Module] struct {
	Name   string
	Module T
}

// A Selection is the open modules of one framework on one rank.
type Selection[T Module] struct {
	Modules []Selected[T] // The highest priority comes first.
	Skipped []string      // It has "name: reason" for each component that is not in Modules.

	framework *Framework[T]
	named     []string // These are the components that the user asked for by name.
	log       hclog.Logger
	muted     bool
}

// Select opens the components in r that the parameters allow, in order of priority. The framework's
// rule says whether it stops at the first that opens. If none opens, Select fails with each
// component's reason, unless the rule is PickNamed.
func (f *Framework[T]) Select(ctx context.Context, r *Registry, s Settings) (*Selection[T], error) {
	registered := f.componentsIn(r)
	if len(registered.components) == 0 && f.Rule != PickNamed {
		return nil, params.Errorf(`no %s component is linked into this program; `+
			`add import _ "github.com/mca/mca/components"`, f.Name)
	}
	if err := registered.check(r, s.Params); err != nil {
		return nil, err
	}
	sel := &Selection[T]{framework: f, log: s.Logger(f.Name), muted: s.Muted}
	if filter := f.selection().Get(s.Params); !filter.Exclude {
		sel.named = filter.Names
	}
	var warnings [][2]string
	for _, c := range registered.byPriority(s.Params) {
		if reason := registered.excluded(c, s.Params); reason != "" {
			sel.Skipped = append(sel.Skipped, c.Name+": "+reason)
			continue
		}
		m, err := c.Open(ctx, Settings{Params: s.Params, Log: sel.log.Named(c.Name), Muted: s.Muted, Fail: s.Fail})
		if err = s.Params.MaskError(err); err != nil {
			warn, fatal := sel.skip(c.Name, err)
			if fatal != nil {
				return nil, errors.Join(fatal, sel.Close())
			}
			if warn {
				warnings = append(warnings, [2]string{c.Name, err.Error()})
			}
			continue
		}
		sel.log.Debug("selected", "component", c.Name)
		sel.Modules = append(sel.Modules, Selected[T]{c.Name, m})
		if f.Rule == PickOne {
			break
		}
	}
	if len(sel.Modules) == 0 && f.Rule != PickNamed {
		return nil, params.Errorf("no %s component can be used (%s)", f.Name, strings.Join(sel.Skipped, "; "))
	}
	for _, w := range warnings {
		sel.log.Warn("skipped", "component", w[0], "reason", w[1])
	}
	return sel, nil
}

// skip records why a component is not used, and says whether that calls for a warning or is fatal.
func (s *Selection[T]) skip(name string, cause error) (warn bool, fatal error) {
	_, declined := errors.AsType[*Declined](cause)
	_, badParam := errors.AsType[*params.Error](cause)
	named := slices.Contains(s.named, name)
	// Under PickOne, using the next component after a failure would run the job in a way that nobody meant.
	if !declined && (named || badParam || s.framework.Rule == PickOne) {
		return false, fmt.Errorf("%s %s: %w", s.framework.Name, name, cause)
	}
	s.log.Debug("skipped", "component", name, "reason", cause)
	reason := cause.Error()
	if errors.Is(cause, syscall.EMFILE) { // Only the text is kept, so the remedy cannot be added later.
		reason += "; raise the limit with ulimit -n"
	}
	s.Skipped = append(s.Skipped, name+": "+reason)
	return (named || !declined) && !s.muted, nil
}

// Drop closes a module that turned out to be unusable after it was opened. As in Select, that is an
// error if the user asked for it by name and it did not decline.
func (s *Selection[T]) Drop(name string, cause error) error {
	i := slices.IndexFunc(s.Modules, func(m Selected[T]) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	module := s.Modules[i].Module
	s.Modules = slices.Delete(slices.Clone(s.Modules), i, i+1)
	warn, fatal := s.skip(name, cause)
	if warn {
		s.log.Warn("skipped", "component", name, "reason", cause)
	}
	return errors.Join(fatal, module.Close())
}

// Enter passes a checkpoint state to each module that is a checkpoint.Listener.
func (s *Selection[T]) Enter(ctx context.Context, state checkpoint.State) error {
	var errs []error
	for _, m := range s.Modules {
		if l, ok := Module(m.Module).(checkpoint.Listener); ok {
			if err := l.Enter(ctx, state); err != nil {
				errs = append(errs, fmt.Errorf("component %s at %s: %w", m.Name, state, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Close closes every module.
func (s *Selection[T]) Close() error {
	var errs []error
	for _, m := range slices.Backward(s.Modules) {
		errs = append(errs, m.Module.Close())
	}
	s.Modules = nil
	return errors.Join(errs...)
}

// excluded says why the selection parameter leaves c out, or returns "" if it does not.
func (s componentSet[T]) excluded(c Component[T], set *params.Set) string {
	filter := s.selection().Get(set)
	if (c.Plugin != "" || s.Rule == PickNamed) && (filter.Exclude || !slices.Contains(filter.Names, c.Name)) {
		return "used only if it is named in " + s.Name
	}
	if len(filter.Names) == 0 || slices.Contains(s.Always, c.Name) ||
		slices.Contains(filter.Names, c.Name) != filter.Exclude {
		return ""
	}
	entry, _ := set.Lookup(s.Name)
	return "left out by " + entry.Setting.String()
}

func (s componentSet[T]) check(r *Registry, set *params.Set) error {
	names := s.names()
	filter := s.selection().Get(set)
	for _, name := range filter.Names {
		isOpenMPI := slices.Contains(openMPIComponents[s.Name], name)
		if slices.Contains(names, name) || isOpenMPI && filter.Exclude {
			continue
		}
		hint, near := "", params.Nearest(name, names)
		if isOpenMPI {
			hint = "it is Open MPI's, so leave it out; "
		} else if near != "" {
			hint = fmt.Sprintf("did you mean %q? ", near)
		}
		// A plugin's name may well be close to a built-in's, as tls is to tcp. Only swapped letters are surely a slip.
		plugin := ""
		if s.PluginKind != "" && !isOpenMPI && !sameLetters(name, near) {
			plugin = r.missingPlugin("mca-" + s.PluginKind + "-" + name)
		}
		entry, _ := set.Lookup(s.Name)
		return params.Errorf("unknown %s component %q in %s (%savailable: %s)%s",
			s.Name, name, entry.Setting, hint, strings.Join(names, ", "), plugin)
	}
	return nil
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
