package rte

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/params"
)

// resolvedParams is the parameters in force, with a logger that follows them.
type resolvedParams struct {
	config.Resolved
	settings framework.Settings
}

// Settings returns the parameters in force, and the rank's logger.
func (r *Rank) Settings() framework.Settings { return r.params.Load().settings }

func (r *Rank) registry() *framework.Registry { return r.params.Load().Registry }

// Given returns the settings from which the parameters in force were resolved.
func (r *Rank) Given() []params.Setting { return slices.Clone(r.params.Load().Given) }

// CheckChanges says why Reopen would refuse the changes, as far as can be told without trying.
func (r *Rank) CheckChanges(ctx context.Context, changes []params.Setting) error {
	return r.Config.CheckChanges(ctx, r.Given(), changes)
}

// useParams puts parameters in force. The zero Resolved stands for the defaults.
func (r *Rank) useParams(resolved config.Resolved) {
	resolved.Registry = cmp.Or(resolved.Registry, r.Config.Registry)
	s := framework.NewSettings(resolved.Params, r.Config.Stderr)
	s.Log, s.Muted = s.Log.With("rank", r.ID.Rank), r.ID.Rank > 0
	s.Fail = func(err error) { r.markBroken(moduleError{err}) }
	r.params.Store(&resolvedParams{resolved, s})
}

// A paramSummary is what some ranks know of the parameters.
type paramSummary struct {
	Unknown  map[string]params.Setting // Some rank was given these, and does not know them.
	Uniform  map[string]rankValue      // These must be equal on all ranks.
	Conflict []rankValue               // It is nil, or two unequal values of one uniform parameter.
	Warnings map[string]bool
}

// A rankValue is one rank's value of a parameter, and the setting that gave it.
type rankValue struct {
	Rank    int
	Value   string
	Setting params.Setting
}

func (r *Rank) summarizeParams() paramSummary {
	s := paramSummary{
		Unknown: map[string]params.Setting{}, Uniform: map[string]rankValue{}, Warnings: map[string]bool{},
	}
	for _, setting := range r.Settings().Params.Unknown() {
		s.addUnknown(setting)
	}
	for _, e := range r.Settings().Params.Entries() {
		if e.Uniform {
			s.Uniform[e.Name] = rankValue{r.ID.Rank, e.Value, e.Setting}
		}
	}
	freeCut := fmt.Sprint(r.Config.FreeCut) // It is no parameter, but it too must be equal on all ranks.
	s.Uniform["the cut"] = rankValue{r.ID.Rank, freeCut, params.Setting{Name: "mpi.FreeCut", Value: freeCut}}
	for _, warning := range r.Settings().Params.Warnings() {
		s.Warnings[warning] = true
	}
	return s
}

// addUnknown keeps one setting of each name. It prefers one whose source makes an unknown name an error.
func (s paramSummary) addUnknown(setting params.Setting) {
	if earlier, ok := s.Unknown[setting.Key()]; !ok || !earlier.Source.Strict() {
		s.Unknown[setting.Key()] = setting
	}
}

func mergeSummaries(a, b paramSummary) paramSummary {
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
			a.Conflict = []rankValue{mine, b.Uniform[name]}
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
	return oobtree.Agree(ctx, r.World("params.known"), known, nil, func(a, b map[string]bool) map[string]bool {
		maps.Copy(a, b)
		return a
	})
}

// checkParams does the checks that take the whole job. Programs link different
// components, so a name is unknown only if neither the launcher nor any rank knows it.
func (r *Rank) checkParams(ctx context.Context) error {
	s, err := oobtree.Agree(ctx, r.World("params"), r.summarizeParams(), nil, mergeSummaries)
	if err != nil {
		return err
	}
	if c := s.Conflict; c != nil {
		return params.Errorf("%s must be equal on all ranks, but rank %d has %s and rank %d has %s",
			c[0].Setting.Key(), c[0].Rank, c[0].Setting, c[1].Rank, c[1].Setting)
	}
	var known map[string]bool
	if len(s.Unknown) > 0 { // The names are many, so they are sent only in this rare case.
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
