package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

type report struct {
	Frameworks []framework.Info `json:"frameworks"`
	Params     []paramInfo      `json:"params"`
}

type paramInfo struct {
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
}

func infoCommand() *cobra.Command {
	flags := paramFlags{everyPlugin: true}
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "info [FRAMEWORK [COMPONENT]]",
		Short: "Show frameworks, components and parameters",
		Long: `Show frameworks, components and parameters.

By itself it lists the parameters that most users want, and any that are set.
With a framework, a component or --all, it lists each one with its help.`,
		Example: "  mca info btl shm\n  mca info --json --param-file site.conf",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			g, err := flags.loadOwn()
			if err != nil {
				return err
			}
			r, err := newReport(g.registry.Describe(cmd.Context(), g.Settings), g.Params, args)
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), r)
			}
			return r.print(cmd.OutOrStdout(), all || len(args) > 0)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "show every parameter, with its help")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every parameter")
	return cmd
}

func writeJSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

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

func newReport(frameworks []framework.Info, set *params.Set, args []string) (r report, err error) {
	r.Frameworks = frameworks
	if len(args) > 0 {
		r.Frameworks, err = only(frameworks, func(f framework.Info) string { return f.Name }, "framework", args[0])
		if err != nil {
			return r, err
		}
	}
	if len(args) > 1 {
		f := &r.Frameworks[0]
		nameOf := func(c framework.ComponentInfo) string { return c.Name }
		if f.Components, err = only(f.Components, nameOf, f.Name+" component", args[1]); err != nil {
			return r, err
		}
	}
	var specs []params.Spec
	for _, e := range set.Entries() {
		specs = append(specs, e.Spec)
	}
	defaults, err := params.Resolve(specs, nil)
	if err != nil {
		return r, err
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
		r.Params = append(r.Params, paramInfo{
			Name: e.Name, Value: e.Value, Source: e.Setting.Source.String(), Type: string(e.Type),
			Default: standard.Value, Help: e.Help, Level: e.Level.String(), Min: e.Min, Max: e.Max,
			Choices: e.Choices, Aliases: e.Aliases, Uniform: e.Uniform,
		})
	}
	return r, nil
}

func (r report) print(w io.Writer, inFull bool) error {
	t := newTable(w)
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
	if !inFull {
		fmt.Fprintln(t, "\nmca info --all shows every parameter, with its help.")
	}
	return t.Flush()
}

func (p paramInfo) accepts() string {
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
	return strings.Join(facts, ", ")
}
