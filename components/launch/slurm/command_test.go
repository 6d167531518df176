package slurm

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

func TestCommandInHeterogeneousJob(t *testing.T) {
	const hidden = "SLURM_CPUS_PER_TASK_HET_GROUP_1=4"
	t.Setenv("SLURM_CPUS_PER_TASK_HET_GROUP_1", "4")
	t.Setenv("SLURM_JOB_NODELIST_HET_GROUP_0", "n1")
	t.Setenv("SLURM_TASKS_PER_NODE_HET_GROUP_0", "1")
	t.Setenv("SLURM_JOB_NODELIST_HET_GROUP_1", "n[1-2]")
	t.Setenv("SLURM_TASKS_PER_NODE_HET_GROUP_1", "2(x2)")
	set, err := params.Resolve(Component.Params, nil)
	if err != nil {
		t.Fatal(err)
	}
	m, err := open(t.Context(), framework.Settings{Params: set})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(m.(launch.Allocator).Hosts()); got != "[{n1 3} {n2 2}]" {
		t.Error("the hosts are", got)
	}
	cmd, err := m.Command(t.Context(), "n2", []string{"true"})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(cmd.Args, "--het-group=1") || !slices.Contains(cmd.Args, hidden) {
		t.Error("the command is", cmd)
	}
	if slices.Contains(cmd.Environ(), hidden) {
		t.Error("srun inherits", hidden)
	}
}
