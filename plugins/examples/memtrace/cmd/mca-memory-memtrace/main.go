// Command mca-memory-memtrace is package memtrace's memory subscriber as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/memtrace"
)

func main() { plugins.Serve(memtrace.Component) }
