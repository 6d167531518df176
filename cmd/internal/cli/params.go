package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

// paramFlags are the flags of every command that takes parameters.
type paramFlags struct {
	values, files []string
	everyPlugin   bool // Plugins that are not selected are run too, to learn their parameters.
}

func (p *paramFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&p.values, "param", nil,
		"set a parameter, as `NAME=VALUE` (also --param NAME VALUE and --mca NAME VALUE)")
	cmd.Flags().StringArrayVar(&p.files, "param-file", nil, "read parameters from `FILE`; later files win")
	_ = cmd.RegisterFlagCompletionFunc("param", completeParam) // This fails only for an unknown flag.
}

// A loadedParams holds the parameters of one call of the command.
type loadedParams struct {
	framework.Settings
	registry *framework.Registry
	handoff  launch.Handoff
	ignored  []string // These warnings name the variables of Open MPI's that a job goes without.
	// A program can link components that this command lacks, so an unknown name is not yet an error.
	deferredErr error
	warnings    []string // These are held back for the same reason.
}

// load reads the parameters. environ is what the ranks' environment will be,
// and inherited are settings from a snapshot, which the ranks read for themselves.
func (p *paramFlags) load(environ []string, inherited ...params.Setting) (*loadedParams, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("cannot tell the working directory: %w", err)
	}
	g := &loadedParams{handoff: launch.Handoff{Dir: dir}}
	if g.handoff.Settings, err = p.settings(); err != nil {
		return nil, err
	}
	ambient, err := params.Ambient(environ)
	if err != nil {
		return nil, err
	}
	adopted, ignored := openMPIVariables(environ)
	if slices.ContainsFunc(slices.Concat(ambient, g.handoff.Settings, inherited), choosesInterfaces) {
		adopted = slices.DeleteFunc(adopted, choosesInterfaces) // Together, the two choices might leave no interface.
	}
	g.handoff.Settings, g.ignored = append(adopted, g.handoff.Settings...), ignored
	all := slices.Concat(ambient, g.handoff.Settings, inherited)
	registry, set, remembered, err := resolveWithStore(context.Background(), all, p.everyPlugin)
	if err != nil {
		return nil, err
	}
	g.handoff.Settings = append(g.handoff.Settings, remembered...) // Not every rank can see the directory.
	g.registry, g.Settings, g.deferredErr = registry, framework.NewSettings(set, os.Stderr), registry.Check(set)
	g.handoff.Command, _ = os.Executable() // Without it, the ranks look on the PATH.
	for _, setting := range slices.Concat(ambient, g.handoff.Settings) {
		setting.Secret = set.IsSecret(setting.Name)
		_, known := set.Lookup(setting.Key())
		isOpenMPI, advice := openMPIAdvice(setting)
		if known || registry.Reserved(setting.Key()) || isOpenMPI && advice == nil {
			g.handoff.Known = append(g.handoff.Known, setting.Key())
		} else if advice != nil && setting.Source.Strict() {
			return nil, params.Errorf("%s is not supported: %w", setting, advice)
		} else if err := params.Unknown(setting, set.Names()); setting.Source.Strict() {
			g.deferredErr = err
		} else {
			g.warnings = append(g.warnings, err.Error())
		}
	}
	g.handoff.Told = set.Warnings()
	for _, warning := range g.handoff.Told {
		g.Log.Warn(warning)
	}
	return g, nil
}

func (p *paramFlags) settings() ([]params.Setting, error) {
	var settings []params.Setting
	for _, file := range p.files {
		found, err := params.ReadFile(file)
		if err != nil {
			return nil, err
		}
		settings = append(settings, found...)
	}
	for _, text := range p.values {
		setting, err := params.ParseFlag(text)
		if err != nil {
			return nil, err
		}
		if setting.Key() == "plm_rsh_agent" && commandList.MatchString(setting.Value) {
			if commands := installedCommands(setting.Value); len(commands) > 0 {
				setting.Value = commands[0]
			}
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

// withEnvAndFiles returns the flags' settings after those of the environment and the standard files.
func (p *paramFlags) withEnvAndFiles() ([]params.Setting, error) {
	ambient, err := params.Ambient(os.Environ())
	if err != nil {
		return nil, err
	}
	own, err := p.settings()
	return append(ambient, own...), err
}

// reportDeferred reports the deferred error and warnings. It is called when no program has checked the parameters.
func (g *loadedParams) reportDeferred() error {
	for _, warning := range g.warnings {
		g.Log.Warn(warning)
	}
	return g.deferredErr
}

// loadOwn reads and checks the parameters of a command that runs no program.
func (p *paramFlags) loadOwn() (*loadedParams, error) {
	g, err := p.load(os.Environ())
	if err != nil {
		return nil, err
	}
	return g, g.reportDeferred()
}

func completeParam(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	name, _, hasValue := strings.Cut(typed, "=")
	var offers []cobra.Completion
	for _, spec := range framework.Default.Specs() {
		if !hasValue && strings.HasPrefix(spec.Name, name) {
			offers = append(offers, cobra.CompletionWithDesc(spec.Name+"=", spec.Help))
		}
		if hasValue && spec.Name == name {
			for _, choice := range spec.Choices {
				offers = append(offers, name+"="+choice)
			}
		}
	}
	return offers, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}
