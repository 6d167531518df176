// Package app owns what every program needs that uses frameworks without being a rank: its --param flags, the
// resolving and checking of its parameters, a listing like that of mca info, and its frameworks as the layers of a
// checkpoint.Stack. docs/frameworks.md is the tutorial.
package app

import (
	"context"
	"flag"
	"os"
	"path/filepath"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

// Flags holds the flags --param and --param-file.
type Flags struct {
	set           *flag.FlagSet
	values, files []string
}

// NewFlags adds the flags to a set.
func NewFlags(set *flag.FlagSet) *Flags {
	f := &Flags{set: set}
	collect := func(into *[]string) func(string) error {
		return func(text string) error {
			*into = append(*into, text)
			return nil
		}
	}
	set.Func("param", "set a parameter, as `NAME=VALUE`", collect(&f.values))
	set.Func("param-file", "read parameters from `FILE`; later files win", collect(&f.files))
	return f
}

// Parse parses the whole set, and returns the other arguments. Unlike the set's own Parse, which serves too, it
// takes flags that come after those.
func (f *Flags) Parse(args []string) (words []string, err error) {
	for {
		if err := f.set.Parse(args); err != nil {
			return nil, err
		}
		rest := f.set.Args()
		if taken := len(args) - len(rest); len(rest) == 0 || taken > 0 && args[taken-1] == "--" {
			return append(words, rest...), nil
		}
		words, args = append(words, rest[0]), rest[1:]
	}
}

// settings returns those of the standard files, the environment and the flags.
func (f *Flags) settings() ([]params.Setting, error) {
	settings, err := params.Ambient(os.Environ())
	if err != nil {
		return nil, err
	}
	for _, file := range f.files {
		found, err := params.ReadFile(file)
		if err != nil {
			return nil, err
		}
		settings = append(settings, found...)
	}
	for _, text := range f.values {
		setting, err := params.ParseFlag(text)
		if err != nil {
			return nil, err
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

// An App is a program's components, with its parameters and its log.
type App struct {
	Registry *framework.Registry // It has the installed plugins too.
	framework.Settings

	linked *framework.Registry
	given  []params.Setting
}

// Load resolves r's parameters from the parsed flags, the environment and the standard files. It finds the plugins,
// refuses unknown names and logs the warnings. A mistake of the user's is a *params.Error.
func (f *Flags) Load(ctx context.Context, r *framework.Registry) (*App, error) {
	given, err := f.settings()
	if err != nil {
		return nil, err
	}
	full, set, err := r.Resolve(ctx, given, false)
	set.HideArgs()
	if err == nil {
		err = full.Check(set)
	}
	if err != nil {
		return nil, err
	}
	a := &App{full, framework.NewSettings(set, os.Stderr), r, given}
	if len(os.Args) > 0 {
		a.Log = a.Log.ResetNamed(filepath.Base(os.Args[0]))
	}
	for _, warning := range set.Warnings() {
		a.Log.Warn(warning)
	}
	for _, setting := range set.Unknown() {
		switch near := params.Nearest(setting.Key(), set.Names()); {
		case full.Reserved(setting.Key()):
		case setting.Source.Strict() && near != "":
			return nil, params.Unknown(setting, set.Names())
		case setting.Source.Strict():
			return nil, params.Errorf("unknown parameter %q in %s", setting.Name, setting)
		case near != "": // The environment and the standard files also hold other programs' parameters.
			a.Log.Warn(params.Unknown(setting, set.Names()).Error())
		}
	}
	return a, nil
}

// Info describes the program as [NewInfo] does. It runs every installed plugin, to learn its parameters.
func (a *App) Info(ctx context.Context, only ...string) (*Info, error) {
	full, set, err := a.linked.Resolve(ctx, a.given, true)
	if err != nil {
		return nil, err
	}
	return NewInfo(ctx, full, framework.NewSettings(set, os.Stderr), only...)
}
