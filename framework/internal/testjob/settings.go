package testjob

import (
	"context"
	"os"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

// Settings resolves NAME=VALUE settings for the components in r.
func Settings(r *framework.Registry, given []string) (framework.Settings, error) {
	settings, err := Parse(given)
	if err != nil {
		return framework.Settings{}, err
	}
	set, err := params.Resolve(append(framework.Default.Specs(), r.Specs()...), settings)
	if err != nil {
		return framework.Settings{}, err
	}
	if unknown := set.Unknown(); len(unknown) > 0 {
		return framework.Settings{}, params.Unknown(unknown[0], set.Names())
	}
	return framework.NewSettings(set, os.Stderr), nil
}

// Parse reads NAME=VALUE settings.
func Parse(given []string) ([]params.Setting, error) {
	var settings []params.Setting
	for _, text := range given {
		s, err := params.ParseFlag(text)
		if err != nil {
			return nil, err
		}
		settings = append(settings, s)
	}
	return settings, nil
}

// Open opens a component as its framework would, with NAME=VALUE settings.
func Open[T framework.Module](
	ctx context.Context, f *framework.Framework[T], c framework.Component[T], given []string,
) (*framework.Selection[T], framework.Settings, error) {
	var r framework.Registry
	c.Plugin = "" // A plugin would otherwise be selected only if it were named.
	if f.Rule == framework.PickNamed {
		given = append([]string{f.Name + "=" + c.Name}, given...)
	}
	if err := f.RegisterIn(&r, c); err != nil {
		return nil, framework.Settings{}, err
	}
	s, err := Settings(&r, given)
	if err != nil {
		return nil, s, err
	}
	modules, err := f.Select(ctx, &r, s)
	return modules, s, err
}
