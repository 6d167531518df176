// Package self is the crs with which a program saves itself: a snapshot holds the variables that it has protected.
package self

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/crs"
)

// Component is crs self.
var Component = crs.Component{
	Name:        "self",
	Description: "the variables that the program protects",
	Priority:    50,
	Open:        func(context.Context, framework.Settings) (crs.Module, error) { return module{}, nil },
}

func init() { crs.Framework.Register(Component) }

// A module has nothing to do, since the ranks write their own variables unless there is a crs.Imager.
type module struct{}

func (module) Close() error { return nil }
