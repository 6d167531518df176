// Package criu is the crs that saves whole processes with CRIU, so that a program need know nothing of checkpoints.
package criu

import (
	"github.com/mca/mca/framework/crs"
	"github.com/mca/mca/params"
)

var command = params.String(params.Spec{
	Name: "crs_criu_command", Default: "criu", Place: true,
	Help: "The criu command: its absolute path, or a name to find on each host's PATH or beside the mca command.",
})

// Component is crs criu.
var Component = crs.Component{
	Name:        "criu",
	Description: "whole processes, saved by CRIU",
	Priority:    10,
	Params:      []params.Spec{command.Spec},
	Open:        open,
}

func init() { crs.Framework.Register(Component) }
