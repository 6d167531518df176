// Command mca-launch-exec is package exec's launch component as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/exec"
)

func main() { plugins.Serve(exec.Component) }
