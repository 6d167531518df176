// Command mca-trace-jsonl is package jsonl's trace component as a plugin.
package main

import (
	"github.com/mca/mca/plugins"
	"github.com/mca/mca/plugins/examples/jsonl"
)

func main() { plugins.Serve(jsonl.Component) }
