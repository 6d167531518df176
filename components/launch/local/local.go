// Package local is the launch component for the host that mca run is on.
package local

import (
	"context"
	"os"
	"os/exec"
	"strings"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/launch"
)

// Component is the local launch component.
var Component = launch.Component{
	Name:        "local",
	Description: "child processes, on this host",
	Priority:    100,
	Open: func(context.Context, framework.Settings) (launch.Module, error) {
		name, err := os.Hostname()
		return module{name}, err
	},
}

func init() { launch.Framework.Register(Component) }

type module struct{ hostname string }

func (m module) Command(_ context.Context, host string, argv []string) (*exec.Cmd, error) {
	short, _, _ := strings.Cut(m.hostname, ".")
	for _, name := range []string{m.hostname, short, "localhost", "127.0.0.1", "::1"} {
		if strings.EqualFold(host, name) {
			return exec.Command(argv[0], argv[1:]...), nil
		}
	}
	return nil, framework.Decline("%s is not this host", host)
}

func (module) Close() error { return nil }
