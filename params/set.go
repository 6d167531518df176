package params

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
)

// An Entry is a parameter with the value in force.
type Entry struct {
	Spec
	Value   string  // It is in canonical form.
	Setting Setting // It is the setting that won, as it was typed.
}

// A Set holds the value of every declared parameter. It never changes, and the
// nil Set has no entries.
type Set struct {
	entries  map[string]Entry
	names    map[string]string // It maps every accepted name to the Spec's own name.
	unknown  []Setting
	warnings []string

	secretNames []string // These are the accepted names of the secret parameters.
	secrets     []string // These are their values.
}

// Resolve decides each parameter's value. Among settings of one Kind, the later wins. Names that no
// Spec declares are kept for [Set.Unknown], since another process of the job may know them.
func Resolve(specs []Spec, settings []Setting) (*Set, error) {
	s := &Set{entries: make(map[string]Entry, len(specs)), names: make(map[string]string, len(specs))}
	for _, spec := range specs {
		if err := s.declare(spec); err != nil {
			return nil, err
		}
	}
	settings = slices.Clone(settings)
	slices.SortStableFunc(settings, func(a, b Setting) int { return cmp.Compare(a.Source.Kind, b.Source.Kind) })

	// koanf does not record sources and its getters hide bad values, so it is given each setting's index
	// instead of its value. The provider's empty delimiter keeps the names flat.
	winners := koanf.New(".")
	for i, setting := range settings {
		setting.Secret = s.IsSecret(setting.Name)
		settings[i] = setting
		name, ok := s.names[setting.Key()]
		if !ok {
			s.unknown = append(s.unknown, setting)
			continue
		}
		spec := s.entries[name].Spec
		// mca never records such a parameter in a snapshot, so this one was added by hand and is ignored.
		if spec.Place && setting.Source.Kind == FromSnapshot {
			continue
		}
		if slices.Contains(spec.Deprecated, setting.Key()) {
			s.warn("%s uses a deprecated name; write %s", setting, name)
		}
		if winners.Exists(name) {
			if err := s.overrule(spec, settings[winners.Int(name)], setting); err != nil {
				return nil, err
			}
		}
		if err := winners.Load(confmap.Provider(map[string]any{name: i}, ""), nil); err != nil {
			return nil, err
		}
	}
	for _, name := range winners.Keys() {
		spec, setting := s.entries[name].Spec, settings[winners.Int(name)]
		value, err := spec.valueOf(setting)
		if err != nil {
			return nil, err
		}
		s.entries[name] = Entry{spec, value, setting}
	}
	s.noteSecrets()
	return s, nil
}

func (s *Set) declare(spec Spec) error {
	value, err := spec.defaultValue()
	if err != nil {
		return err
	}
	for _, name := range slices.Concat([]string{spec.Name}, spec.Aliases, spec.Deprecated) {
		if owner, taken := s.names[name]; taken && owner != spec.Name {
			return fmt.Errorf("parameters %s and %s both claim the name %s", owner, spec.Name, name)
		}
		s.names[name] = spec.Name
		if spec.Secret {
			s.secretNames = append(s.secretNames, name)
		}
	}
	s.entries[spec.Name] = Entry{spec, value, Setting{Name: spec.Name, Value: spec.Default, Secret: spec.Secret}}
	return nil
}

func (s Spec) valueOf(setting Setting) (string, error) {
	value, err := s.canonical(setting.Value, setting.Dir)
	if err != nil {
		return "", Errorf("bad value %q for %s in %s: %w", setting.shown(), s.Name, setting, err)
	}
	return value, nil
}

// overrule warns or fails if the user is unlikely to have meant winner to replace loser.
func (s *Set) overrule(spec Spec, loser, winner Setting) error {
	lost, err := spec.valueOf(loser)
	won, _ := spec.valueOf(winner) // A bad value is reported later, when it finally wins or loses.
	from, by := loser.Source, winner.Source
	switch {
	case from.Kind == by.Kind && (by.Kind == FromFlag || by.Kind == FromEnv) && lost != won:
		return Errorf("%s is given twice, as %s and as %s; keep one", spec.Name, loser, winner)
	case from.Kind == by.Kind && from.Where == by.Where && from.Line != by.Line:
		s.warn("%s is set at %s and again at %s; the last wins", spec.Name, from, by)
	case by.Kind == FromOverride && from.Kind != FromSiteFile && lost != won:
		s.warn("%s is ignored: the site fixes %s=%s in %s", loser, spec.Name, winner.shown(), by)
	case err != nil:
		s.warn("%v (overruled by %s)", err, winner)
	}
	return nil
}

func (s *Set) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

// Lookup returns the entry with the given name or alias.
func (s *Set) Lookup(name string) (Entry, bool) {
	if s == nil {
		return Entry{}, false
	}
	e, ok := s.entries[s.names[name]]
	return e, ok
}

// Entries returns every parameter, sorted by name.
func (s *Set) Entries() []Entry {
	if s == nil {
		return nil
	}
	entries := make([]Entry, len(s.entries))
	for i, name := range slices.Sorted(maps.Keys(s.entries)) {
		entries[i] = s.entries[name]
	}
	return entries
}

// Names returns every accepted name, aliases included, sorted.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.names)) }

// Unknown returns the settings whose names are not declared.
func (s *Set) Unknown() []Setting { return slices.Clone(s.unknown) }

// Warnings returns the warnings about the settings, which the caller should show the user once.
func (s *Set) Warnings() []string { return slices.Clone(s.warnings) }
