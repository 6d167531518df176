// Libmpi is the Go half of the library that gives mca MPICH's binary interface. Build it with make libmpi.
package main

import (
	_ "github.com/mca/mca/components"
	_ "github.com/mca/mca/framework/libmpi"
)

// A shared library must have a main, which never runs.
func main() {}
