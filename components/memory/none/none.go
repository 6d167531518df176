// Package none is the memory component that turns the hooks off.
package none

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/memory"
)

// Component is the none memory component.
var Component = memory.Component{
	Name:        "none",
	Description: "sees nothing, so no mapping is cached",
	Priority:    0,
	Open:        func(context.Context, framework.Settings) (memory.Module, error) { return memory.Nothing, nil },
}

func init() { memory.Framework.Register(Component) }
