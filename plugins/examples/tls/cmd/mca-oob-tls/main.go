// Command mca-oob-tls is package tls's oob as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/tls"
)

func main() { plugins.Serve(tls.OOB) }
