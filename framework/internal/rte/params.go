package rte

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// A tuning is the rank's parameters, and the components that they bring in. A reconfiguration replaces it.
type tuning struct {
	given    []params.Setting
	registry *framework.Registry
	settings framework.Settings
}

// Settings returns the parameters in force, and the rank's logger.
func (r *Rank) Settings() framework.Settings { return r.tuning.Load().settings }

func (r *Rank) registry() *framework.Registry { return r.tuning.Load().registry }

// Given returns the settings that those were resolved from.
func (r *Rank) Given() []params.Setting { return slices.Clone(r.tuning.Load().given) }

// Handoff returns what the launcher handed down.
func (r *Rank) Handoff() *launch.Handoff { return &r.handoff }

func (r *Rank) use(t tuning) {
	s := framework.NewSettings(t.settings.Params, r.Config.Stderr)
	s.Log, s.Muted, s.Fail = s.Log.With("rank", r.ID.Rank), r.ID.Rank > 0, func(err error) { r.breakDown(breakdown{err}) }
	r.tuning.Store(&tuning{t.given, cmp.Or(t.registry, r.Config.Registry), s})
}

func (r *Rank) readParams(ctx context.Context) (t tuning, err error) {
	ambient, err := params.Ambient(os.Environ())
	if err != nil {
		return t, err
	}
	if r.handoff, err = launch.Inherited(); err != nil {
		return t, err
	}
	given := slices.Concat(ambient, r.Config.Settings, r.handoff.Settings)
	for i := range given {
		given[i].Dir = cmp.Or(given[i].Dir, r.handoff.Dir)
	}
	// The checkpoint directory may remember which store has its snapshots.
	if set, err := params.Resolve([]params.Spec{store.Dir.Spec}, given); err == nil {
		given = Amend(given, jobctl.StoreSettings(store.Dir.Get(set)))
	}
	if t, err = r.resolve(ctx, given); err != nil {
		return t, err
	}
	inherited, err := r.Config.Inherit(ctx, t.registry, t.settings)
	if err != nil || inherited == nil {
		return t, err
	}
	return r.resolve(ctx, append(given, inherited...))
}

func (r *Rank) resolve(ctx context.Context, given []params.Setting) (tuning, error) {
	registry, set, err := r.Config.Registry.Resolve(ctx, given, false)
	if err == nil {
		err = registry.Check(set)
	}
	if err != nil {
		return tuning{}, err
	}
	return tuning{given, registry, framework.NewSettings(set, io.Discard)}, nil
}

// A survey is what some ranks know of the parameters.
type survey struct {
	Unknown  map[string]params.Setting // to the rank that was given it
	Uniform  map[string]held
	Conflict []held // two ranks' values of one uniform parameter
	Warnings map[string]bool
}

type held struct {
	Rank    int
	Value   string
	Setting params.Setting
}

func (r *Rank) survey() survey {
	s := survey{Unknown: map[string]params.Setting{}, Uniform: map[string]held{}, Warnings: map[string]bool{}}
	for _, setting := range r.Settings().Params.Unknown() {
		s.addUnknown(setting)
	}
	for _, e := range r.Settings().Params.Entries() {
		if e.Uniform {
			s.Uniform[e.Name] = held{r.ID.Rank, e.Value, e.Setting}
		}
	}
	s.Uniform["the cut"] = held{r.ID.Rank, fmt.Sprint(r.Config.FreeCut), params.Setting{Name: "mpi.FreeCut", Value: fmt.Sprint(r.Config.FreeCut)}}
	for _, warning := range r.Settings().Params.Warnings() {
		s.Warnings[warning] = true
	}
	return s
}

func (s survey) addUnknown(setting params.Setting) {
	if earlier, ok := s.Unknown[setting.Key()]; !ok || !earlier.Source.Strict() {
		s.Unknown[setting.Key()] = setting
	}
}

func mergeSurveys(a, b survey) survey {
	maps.Copy(a.Warnings, b.Warnings)
	for _, setting := range b.Unknown {
		a.addUnknown(setting)
	}
	if a.Conflict == nil {
		a.Conflict = b.Conflict
	}
	for _, name := range slices.Sorted(maps.Keys(b.Uniform)) {
		if mine, ok := a.Uniform[name]; !ok {
			a.Uniform[name] = b.Uniform[name]
		} else if mine.Value != b.Uniform[name].Value && a.Conflict == nil {
			a.Conflict = []held{mine, b.Uniform[name]}
		}
	}
	return a
}

// knownNames returns the names that the launcher or any rank knows.
func (r *Rank) knownNames(ctx context.Context) (map[string]bool, error) {
	known := map[string]bool{}
	for _, name := range slices.Concat(r.Settings().Params.Names(), r.handoff.Known) {
		known[name] = true
	}
	for _, setting := range r.Settings().Params.Unknown() {
		if r.registry().Reserved(setting.Key()) {
			known[setting.Key()] = true
		}
	}
	return oobtree.Reduce(ctx, r.World("params.known"), known, func(a, b map[string]bool) map[string]bool {
		maps.Copy(a, b)
		return a
	})
}

// checkParams does the checks that take the whole job. Programs link different
// components, so a name is unknown only if neither the launcher nor any rank knows it.
func (r *Rank) checkParams(ctx context.Context) error {
	s, err := oobtree.Reduce(ctx, r.World("params"), r.survey(), mergeSurveys)
	if err != nil {
		return err
	}
	if c := s.Conflict; c != nil {
		return params.Errorf("%s must be equal on all ranks, but rank %d has %s and rank %d has %s",
			c[0].Setting.Key(), c[0].Rank, c[0].Setting, c[1].Rank, c[1].Setting)
	}
	var known map[string]bool
	if len(s.Unknown) > 0 { // which is rare, and the names are many
		if known, err = r.knownNames(ctx); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Unknown)) {
		if known[name] {
			continue
		}
		err := params.Unknown(s.Unknown[name], slices.Sorted(maps.Keys(known)))
		if s.Unknown[name].Source.Strict() {
			return err
		}
		s.Warnings[err.Error()] = true
	}
	for _, warning := range slices.Sorted(maps.Keys(s.Warnings)) {
		if !r.Settings().Muted && !slices.Contains(r.handoff.Told, warning) {
			r.Settings().Log.Warn(warning)
			r.handoff.Told = append(r.handoff.Told, warning)
		}
	}
	return nil
}
