package app

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

// Info lists a program's components and parameters. Its JSON is that of mca info --json.
type Info struct {
	Frameworks []framework.Info `json:"frameworks"`
	Params     []ParamInfo      `json:"params"`
}

// ParamInfo describes a parameter for display. A secret's value is masked.
type ParamInfo struct {
	Name    string   `json:"name"`
	Value   string   `json:"value"`
	Source  string   `json:"source"`
	Type    string   `json:"type"`
	Default string   `json:"default"`
	Help    string   `json:"help"`
	Level   string   `json:"level"`
	Min     string   `json:"min,omitempty"`
	Max     string   `json:"max,omitempty"`
	Choices []string `json:"choices,omitempty"`
	Aliases []string `json:"aliases,omitempty"`
	Uniform bool     `json:"uniform"`
	Secret  bool     `json:"secret,omitempty"`
}

// only returns the item with the given name.
func only[T any](items []T, nameOf func(T) string, what, name string) ([]T, error) {
	var names []string
	for _, item := range items {
		names = append(names, nameOf(item))
		if strings.EqualFold(nameOf(item), name) {
			return []T{item}, nil
		}
	}
	return nil, params.Errorf("unknown %s %q (available: %s)", what, name, strings.Join(names, ", "))
}

// NewInfo describes the components of a registry, and the parameters in s. args may name one framework, and then
// one of its components.
func NewInfo(
	ctx context.Context, registry *framework.Registry, s framework.Settings, args ...string,
) (r *Info, err error) {
	if len(args) > 2 {
		return nil, params.Errorf("%q is one word too many; name a framework, and at most one component", args[2])
	}
	frameworks, set := registry.Describe(ctx, s), s.Params
	r = &Info{Frameworks: frameworks}
	if len(args) > 0 {
		r.Frameworks, err = only(frameworks, func(f framework.Info) string { return f.Name }, "framework", args[0])
		if err != nil {
			return nil, err
		}
	}
	if len(args) > 1 {
		f := &r.Frameworks[0]
		nameOf := func(c framework.ComponentInfo) string { return c.Name }
		if f.Components, err = only(f.Components, nameOf, f.Name+" component", args[1]); err != nil {
			return nil, err
		}
	}
	var specs []params.Spec
	for _, e := range set.Entries() {
		specs = append(specs, e.Spec)
	}
	defaults, err := params.Resolve(specs, nil)
	if err != nil {
		return nil, err
	}
	prefix := strings.ToLower(strings.Join(args, "_")) + "_"
	if len(args) > 1 {
		prefix = strings.Replace(prefix, "memory_subscribers_", "memory_", 1) // Subscribers' parameters start this way.
	}
	for _, e := range set.Entries() {
		belongs := func(name string) bool { return strings.HasPrefix(name+"_", prefix) }
		if len(args) > 0 && !belongs(e.Name) && !slices.ContainsFunc(e.Aliases, belongs) {
			continue
		}
		standard, _ := defaults.Lookup(e.Name)
		if e.Type == params.TypeSelection {
			e.Type = params.TypeList // A selection is written as a list.
		}
		r.Params = append(r.Params, ParamInfo{
			Name: e.Name, Value: e.Show(e.Value), Source: e.Setting.Source.String(), Type: string(e.Type),
			Default: e.Show(standard.Value), Help: e.Help, Level: e.Level.String(), Min: e.Min, Max: e.Max,
			Choices: e.Choices, Aliases: e.Aliases, Uniform: e.Uniform, Secret: e.Secret,
		})
	}
	return r, nil
}

// Print writes the components as a table. In full, every parameter follows with its help; otherwise, a table of
// those that most users want and those that are set.
func (r *Info) Print(w io.Writer, inFull bool) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, "FRAMEWORK\tCOMPONENT\tPRIORITY\tDESCRIPTION")
	for _, f := range r.Frameworks {
		for _, c := range f.Components {
			if c.Plugin {
				c.Description += " [plugin " + c.Path + "]"
			}
			if !c.Available {
				c.Description += " [declined: " + c.Reason + "]"
			}
			fmt.Fprintf(t, "%s\t%s\t%d\t%s\n", f.Name, c.Name, c.Priority, c.Description)
		}
	}
	fmt.Fprintln(t)
	if !inFull {
		fmt.Fprintln(t, "PARAMETER\tVALUE\tSOURCE")
	}
	for _, p := range r.Params {
		value := cmp.Or(p.Value, `""`)
		if inFull {
			fmt.Fprintf(t, "%s = %s  (%s)\n    %s\n    %s\n", p.Name, value, p.Source, p.Help, p.accepts())
		} else if p.Level == params.User.String() || p.Source != (params.Source{}).String() {
			fmt.Fprintf(t, "%s\t%s\t%s\n", p.Name, value, p.Source)
		}
	}
	return t.Flush()
}

func (p ParamInfo) accepts() string {
	facts := []string{cmp.Or(strings.Join(p.Choices, "|"), p.Type)}
	for _, fact := range [][2]string{{"at least ", p.Min}, {"at most ", p.Max}, {"default ", p.Default},
		{"also called ", strings.Join(p.Aliases, " and ")}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	if p.Uniform {
		facts = append(facts, "equal on all ranks")
	}
	if p.Secret {
		facts = append(facts, "secret")
	}
	return strings.Join(facts, ", ")
}
