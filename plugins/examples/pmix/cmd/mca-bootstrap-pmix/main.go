// Command mca-bootstrap-pmix is package pmix's bootstrap as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/pmix"
)

func main() { plugins.Serve(pmix.Component) }
