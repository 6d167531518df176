// Command mca-store-s3 is package s3's store as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/s3"
)

func main() { plugins.Serve(s3.Component) }
