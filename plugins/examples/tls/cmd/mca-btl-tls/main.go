// Command mca-btl-tls is package tls's btl as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/tls"
)

func main() { plugins.Serve(tls.BTL) }
