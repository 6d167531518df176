// Command mca starts, inspects and controls parallel jobs. Run mca help for its commands.
package main

import (
	"os"

	"github.com/mca/mca/cmd/internal/cli"
	_ "github.com/mca/mca/components"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
