// Command mca starts, inspects and controls parallel jobs. Run mca help for its commands.
package main

import "github.com/mca/mca/cmd/command"

func main() { command.Main() }
