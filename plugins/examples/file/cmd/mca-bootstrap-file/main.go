// Command mca-bootstrap-file is package file's bootstrap as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/file"
)

func main() { plugins.Serve(file.Component) }
