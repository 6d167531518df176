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
	"github.com/mca/mca/params"
)

// Framework opens every allowed component. Each host uses the one of highest priority that can reach it.
var Framework = &framework.Framework[Module]{
	Name:        "launch",
	Description: "starts processes",
	Rule:        framework.PickMany,
	PluginKind:  "launch",
	Place:       true,
	Params:      []params.Spec{Agent.Spec, Timeout.Spec, Heartbeat.Spec, MaxStartups.Spec},
}

// These are the parameters of the launcher itself.
var (
	Agent = params.String(params.Spec{
		Name: "launch_agent", Place: true,
		Help: "The mca command on other hosts. Empty takes the path that it has on this one.",
	})
	Timeout = params.Duration(params.Spec{
		Name: "launch_timeout", Default: "30s", Min: "10ms", Level: params.Tuner, Place: true,
		Help: "How long a host has to start its agent.",
	})
	MaxStartups = params.Int(params.Spec{
		Name: "launch_max_startups", Default: "8", Min: "1", Level: params.Tuner, Place: true,
		Help: "How many ssh connections are being made at one time. A gateway's sshd drops some of those beyond " +
			"its MaxStartups, which is 10 by default. With no gateway, more start a large job sooner.",
	})
	Heartbeat = params.Duration(params.Spec{
		Name: "launch_heartbeat", Default: "20s", Level: params.Tuner, Place: true,
		Help: "How long another host may be silent before it counts as lost. " +
			"It waits five times as long for a silent launcher, and then ends its ranks. 0 waits for ever.",
	})
)

// Component is a launch component.
type Component = framework.Component[Module]

// A Module starts commands on hosts.
type Module interface {
	// Command returns a local command, not yet started, that runs argv on host
	// with its standard streams connected. It returns an error from
	// framework.Decline for a host that it does not reach. Of a plugin's command,
	// only Path, Args, Env and Dir are used. The command may never be started.
	Command(ctx context.Context, host string, argv []string) (*exec.Cmd, error)
	Close() error
}

// An Allocator is a Module that knows which hosts a batch system has granted.
type Allocator interface {
	Hosts() []Host
}

// A Host is one host of an allocation.
type Host struct {
	Name  string
	Slots int // It is the number of ranks that the host should run.
}
