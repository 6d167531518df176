// Command mca-btl-unix is package unix's btl as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/unix"
)

func main() { plugins.Serve(unix.Component) }
