package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mca/mca/params"
)

// reportFlags stand for the parameters of the stats component.
type reportFlags struct {
	report     bool
	reportFile string
}

func (r *reportFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&r.report, "report", false, "say where the time went, on standard error when the job ends")
	flags.StringVar(&r.reportFile, "report-file", "", "write that report to `FILE`, whose name ends in .html or .json")
}

func (r *reportFlags) wanted() bool { return r.report || r.reportFile != "" }

// checkTraceFiles refuses one file for two purposes, and warns of a file that the command line names in vain.
func (r *reportFlags) checkTraceFiles(g *loadedParams) error {
	selected := params.Selection(params.Spec{Name: "trace"}).Get(g.Params)
	written := map[string]string{}
	for _, name := range []string{"stats", "timeline"} {
		file, _ := g.Params.Lookup("trace_" + name + "_file")
		switch {
		case !selected.Exclude && slices.Contains(selected.Names, name), name == "stats" && r.wanted():
			written[name] = file.Value
		case file.Value != "" && file.Setting.Source.Kind == params.FromFlag:
			g.Log.Warn(fmt.Sprintf("%s has no effect without --param trace=%s", file.Name, name))
		}
	}
	if r.reportFile != "" {
		written["stats"], _ = params.AbsPath("", r.reportFile) // The ranks refuse a bad path.
	}
	if file := written["stats"]; file != "" && file == written["timeline"] {
		return params.Errorf("the report and the timeline would both be written to %s; give them two files", file)
	}
	return nil
}

// apply hands the ranks the flags' parameters.
func (r *reportFlags) apply(g *loadedParams) error {
	for _, text := range r.settings(g.Params) {
		setting, err := params.ParseFlag(text)
		if err != nil {
			return err
		}
		if setting.Name == "trace" { // The new selection includes the user's own.
			g.handoff.Settings = slices.DeleteFunc(g.handoff.Settings, func(s params.Setting) bool {
				return s.Key() == setting.Name
			})
		}
		g.handoff.Settings = append(g.handoff.Settings, setting)
	}
	return nil
}

// settings returns the parameters as NAME=VALUE. They add stats to the trace components that are selected already.
func (r *reportFlags) settings(set *params.Set) []string {
	selected := params.Selection(params.Spec{Name: "trace"}).Get(set)
	if selected.Exclude {
		selected.Names = nil
	}
	var settings []string
	if !slices.Contains(selected.Names, "stats") {
		settings = append(settings, "trace="+strings.Join(append(selected.Names, "stats"), ","))
		if !r.report {
			settings = append(settings, "trace_stats_print=false")
		}
	}
	if r.report {
		settings = append(settings, "trace_stats_print=true")
	}
	if r.reportFile != "" {
		settings = append(settings, "trace_stats_file="+r.reportFile)
	}
	return settings
}
