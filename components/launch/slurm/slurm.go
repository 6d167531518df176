// Package slurm is the launch component for the nodes of a Slurm allocation.
package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

var extraArguments = params.String(params.Spec{
	Name: "launch_slurm_args", Level: params.Tuner, Place: true,
	Help: "More arguments for the srun that starts each node's agent, separated by spaces.",
})

// Component is the slurm launch component.
var Component = launch.Component{
	Name:        "slurm",
	Description: "srun, inside an allocation",
	Priority:    50,
	Params:      []params.Spec{extraArguments.Spec},
	Open:        open,
}

func init() { launch.Framework.Register(Component) }

type module struct {
	nodes []launch.Host
	extra []string
}

func open(_ context.Context, s framework.Settings) (launch.Module, error) {
	list := os.Getenv("SLURM_JOB_NODELIST")
	if list == "" {
		return nil, framework.Decline("not in a Slurm allocation (no SLURM_JOB_NODELIST)")
	}
	nodes, err := parseNodes(list, cmp.Or(os.Getenv("SLURM_TASKS_PER_NODE"), os.Getenv("SLURM_JOB_CPUS_PER_NODE")))
	if err != nil {
		return nil, params.Errorf("cannot read the allocation: %w; give --param launch=^slurm and a list of hosts", err)
	}
	return module{nodes, strings.Fields(extraArguments.Get(s.Params))}, nil
}

var taskCountPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{1,6})(?:\(x(\d{1,6})\))?$`)
})

// parseNodes pairs a node list with task counts such as 2(x3),1.
func parseNodes(list, tasks string) (nodes []launch.Host, err error) {
	names, err := launch.ExpandHosts(list)
	if err != nil {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
	}
	var slots []int
	for run := range strings.SplitSeq(tasks, ",") {
		if m := taskCountPattern().FindStringSubmatch(run); m != nil && len(slots) <= len(names) {
			count, _ := strconv.Atoi(m[1]) // The pattern matches only digits.
			times, _ := strconv.Atoi(cmp.Or(m[2], "1"))
			slots = append(slots, slices.Repeat([]int{count}, min(times, len(names)+1))...)
		}
	}
	if len(slots) != len(names) {
		return nil, fmt.Errorf("SLURM_TASKS_PER_NODE=%s does not fit the nodes %s", tasks, list)
	}
	for i, name := range names {
		nodes = append(nodes, launch.Host{Name: name, Slots: slots[i]})
	}
	return nodes, nil
}

func (m module) Hosts() []launch.Host { return slices.Clone(m.nodes) }

func (m module) Command(_ context.Context, host string, argv []string) (*exec.Cmd, error) {
	if !slices.ContainsFunc(m.nodes, func(n launch.Host) bool { return n.Name == host }) {
		return nil, framework.Decline("%s is not in the allocation", host)
	}
	// The agent is one task that gets all of the job's resources on the node. Its output is unbuffered,
	// because the agent's protocol is not made of lines.
	return exec.Command("srun", slices.Concat([]string{
		"--nodelist=" + host, "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--whole", "--overlap",
		"--cpu-bind=none", "--mpi=none", "--export=ALL", "--unbuffered", "--quiet", "--job-name=mca",
	}, m.extra, argv)...), nil
}

func (module) Close() error { return nil }
