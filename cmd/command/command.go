// Package command is the mca command as a library. A program that imports further components and calls Main is an
// mca with those components compiled in:
//
//	import (
//		"github.com/mca/mca/cmd/command"
//		_ "example.com/site/launch/flux"
//	)
//
//	func main() { command.Main() }
package command

import (
	"os"

	"github.com/mca/mca/cmd/internal/cli"
	_ "github.com/mca/mca/components" // The standard components are always there.
	"github.com/mca/mca/plugins/loader"
)

// Main runs the command line in os.Args, and exits with its status.
func Main() {
	loader.MarkAsCommand()
	os.Exit(cli.Main(os.Args[1:]))
}
