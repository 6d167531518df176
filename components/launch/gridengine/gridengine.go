// Package gridengine is the launch component that reads the hosts of a parallel job under Grid Engine.
package gridengine

import (
	"fmt"

	"github.com/mca/mca/components/internal/allocation"
	"github.com/mca/mca/framework/launch"
)

// Component is the gridengine launch component.
var Component = allocation.Component("gridengine", "Grid Engine",
	allocation.Source{Variable: "PE_HOSTFILE", Read: readHostfile})

func init() { launch.Framework.Register(Component) }

// readHostfile reads lines that give a host, its slots, a queue and a binding. A host has a line for each queue.
func readHostfile(path string) (entries []allocation.Entry, err error) {
	lines, err := allocation.Lines(path)
	for _, words := range lines {
		if len(words) < 2 {
			return nil, fmt.Errorf("%.40q has no number of slots", words[0])
		}
		entries = append(entries, allocation.Entry{Host: words[0], Slots: words[1]})
	}
	return entries, err
}
