// Package launch declares the framework that starts processes on a host, and
// what a launcher hands down to its ranks.
//
// mca run starts one agent on each host and talks to it over the agent's
// standard input and output. The agent starts the ranks, and ends them if the
// launcher goes away. So a component only has to run one command somewhere.
package launch

import (
	"context"
	"os/exec"

	"github.com/mca/mca/framework"
)

// Framework opens every allowed component. Each host gets the best that reaches it.
var Framework = &framework.Framework[Module]{
	Name:        "launch",
	Description: "starts processes",
	Rule:        framework.PickMany,
	Place:       true,
}

// Component is a launch component.
type Component = framework.Component[Module]

// A Module starts commands on hosts.
type Module interface {
	// Command returns a local command, not yet started, that runs argv on host
	// with its standard streams connected. It returns an error from
	// framework.Decline for a host that it does not reach.
	Command(ctx context.Context, host string, argv []string) (*exec.Cmd, error)
	Close() error
}
