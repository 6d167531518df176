// Command mca-btl-seqpacket is package seqpacket's btl as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/seqpacket"
)

func main() { plugins.Serve(seqpacket.Component) }
