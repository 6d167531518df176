//go:build unix

// Package filter declares a framework of text filters. The program and its plugins both import it.
package filter

import "github.com/mca/mca/framework"

// A Module changes lines of text.
type Module interface {
	Apply(line string) (string, error)
	Close() error
}

// Framework uses every allowed filter, in order of priority.
var Framework = &framework.Framework[Module]{
	Name:        "filter",
	Description: "changes to lines of text",
	Rule:        framework.PickMany,
	PluginKind:  "filter",
}

// Component is a filter component.
type Component = framework.Component[Module]
