// Package pbs is the launch component that reads the hosts of a job under PBS Professional, OpenPBS or Torque.
package pbs

import (
	"github.com/mca/mca/components/internal/allocation"
	"github.com/mca/mca/framework/launch"
)

// Component is the pbs launch component.
var Component = allocation.Component("pbs", "PBS",
	allocation.Source{Variable: "PBS_NODEFILE", Read: allocation.ReadNodeFile})

func init() { launch.Framework.Register(Component) }
