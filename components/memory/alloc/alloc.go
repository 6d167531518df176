// Package alloc is the memory component that sees only the calls made through mca. It works on any
// system, but memory that mca mapped must then also be released through mca.
package alloc

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/memory"
)

// Component is the alloc memory component.
var Component = memory.Component{
	Name:        "alloc",
	Description: "sees mpi.Alloc, mpi.Free and the memory package's own calls",
	Priority:    50,
	Open:        func(context.Context, framework.Settings) (memory.Module, error) { return memory.Calls, nil },
}

func init() { memory.Framework.Register(Component) }
