//go:build unix

// Command mca-filter-upper is a plugin for the standalone example. It puts lines in upper case.
package main

import (
	"context"
	"strings"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/docs/examples/standalone/filter"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
	"github.com/mca/mca/plugins"
)

var suffix = params.String(params.Spec{Name: "filter_upper_suffix", Help: "What is added to each line."})

var component = filter.Component{
	Name:        "upper",
	Description: "puts lines in upper case",
	Priority:    20,
	Params:      []params.Spec{suffix.Spec},
	Open: func(_ context.Context, s framework.Settings) (filter.Module, error) {
		return upper{s}, nil
	},
}

type upper struct{ framework.Settings }

func (u upper) Apply(line string) (string, error) {
	return strings.ToUpper(line) + suffix.Get(u.Params), nil
}

//nolint:unparam // It implements checkpoint.Listener.
func (u upper) Enter(_ context.Context, state checkpoint.State) error {
	u.Log.Info("entering", "state", state)
	return nil
}

func (upper) Close() error { return nil }

func main() { plugins.ServeWith(filter.Framework, filter.Adapter, component) }
