//go:build unix

package main

import (
	"context"
	"strings"

	"github.com/mca/mca/docs/examples/standalone/filter"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

// A function is a filter that holds nothing.
type function func(string) string

func (f function) Apply(line string) (string, error) { return f(line), nil }
func (function) Close() error                        { return nil }

var trim = filter.Component{
	Name:        "trim",
	Description: "removes the spaces around a line",
	Priority:    30,
	Open: func(context.Context, framework.Settings) (filter.Module, error) {
		return function(strings.TrimSpace), nil
	},
}

var width = params.Int(params.Spec{
	Name: "filter_indent_width", Default: "0", Min: "0", Max: "80",
	Help: "How many spaces go before each line.",
})

var indent = filter.Component{
	Name:        "indent",
	Description: "indents lines",
	Priority:    10,
	Params:      []params.Spec{width.Spec},
	Open: func(_ context.Context, s framework.Settings) (filter.Module, error) {
		spaces := strings.Repeat(" ", width.Get(s.Params))
		if spaces == "" {
			return nil, framework.Decline("%s is 0", width.Name)
		}
		return function(func(line string) string { return spaces + line }), nil
	},
}
