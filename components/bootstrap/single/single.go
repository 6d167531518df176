// Package single is the bootstrap of a program that no launcher started: a job of one rank.
package single

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
)

// Component is bootstrap single.
var Component = bootstrap.Component{
	Name:        "single",
	Description: "a job of one rank, with no launcher",
	Priority:    0,
	Open: func(context.Context, framework.Settings) (bootstrap.Module, error) {
		return bootstrap.NewHub([]string{"here"}).Module(0), nil
	},
}

func init() { bootstrap.Framework.Register(Component) }
