// Package single is the bootstrap for a program that no launcher started, which runs as a job of one rank.
package single

import (
	"context"
	"os"
	"strconv"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/params"
)

// Component is the single bootstrap component.
var Component = bootstrap.Component{
	Name:        "single",
	Description: "a job of one rank, with no launcher",
	Priority:    0,
	Open:        open,
}

func init() { bootstrap.Framework.Register(Component) }

// launchers lists the variables in which other launchers say how many processes they started.
var launchers = []struct{ variable, name, remedy string }{
	{
		"OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun",
		"install the pmix plugin and set MCA_PARAM_bootstrap=pmix, use mca run",
	},
	{"PMI_SIZE", "a PMI launcher", "allow pmi1 and pmi2 in the bootstrap parameter"},
	{"MV2_COMM_WORLD_SIZE", "MVAPICH's mpirun_rsh", "use mpiexec or mca run"},
	{
		"SLURM_STEP_NUM_TASKS", "srun",
		"use srun --mpi=pmi2, or --mpi=pmix with the pmix plugin and MCA_PARAM_bootstrap=pmix",
	},
}

// open fails if a launcher started this process as one of several. Each would otherwise run as a
// separate job of one rank, which is rarely what the user meant.
func open(_ context.Context, s framework.Settings) (bootstrap.Module, error) {
	chosen, _ := s.Params.Lookup(bootstrap.Framework.Name)
	for _, l := range launchers {
		if n, _ := strconv.Atoi(os.Getenv(l.variable)); n > 1 && chosen.Value != "single" {
			return nil, params.Errorf("%s started this as one of %d processes, but it cannot reach the others; "+
				"%s, or set MCA_PARAM_bootstrap=single for separate jobs", l.name, n, l.remedy)
		}
	}
	if n, _ := strconv.Atoi(os.Getenv("MCA_SIZE")); n > 1 && os.Getenv("MCA_HANDOFF") != "" && chosen.Value != "single" {
		return nil, params.Errorf("mca run started this as one of %d processes, but it cannot reach the others; "+
			"allow mca in the bootstrap parameter and keep MCA_BOOTSTRAP_FD in the environment, "+
			"or set MCA_PARAM_bootstrap=single for separate jobs", n)
	}
	if os.Getenv("PMI_PORT") != "" && chosen.Value != "single" {
		return nil, params.Errorf("a launcher started this with PMI_PORT, but only PMI_FD is supported; " +
			"leave out mpiexec's -pmi-port, or set MCA_PARAM_bootstrap=single for separate jobs")
	}
	// These variables give the process's rank, but not the job's size.
	for variable, remedy := range map[string]string{
		"PMIX_RANK":            "MCA_PARAM_bootstrap=pmix",
		"PMI_RANK":             "MCA_PARAM_bootstrap=pmi1,pmi2",
		"FLUX_TASK_RANK":       "flux run's -o pmi=simple",
		"PALS_RANKID":          "MCA_PARAM_bootstrap=pmix",
		"ALPS_APP_PE":          "MCA_PARAM_bootstrap_env_address",
		"JOB_COMPLETION_INDEX": "MCA_PARAM_bootstrap_env_address",
	} {
		if n, _ := strconv.Atoi(os.Getenv(variable)); n > 0 && chosen.Value != "single" {
			return nil, params.Errorf("%s=%d makes this one of several processes, but it cannot reach the others; "+
				"set %s, or MCA_PARAM_bootstrap=single for separate jobs", variable, n, remedy)
		}
	}
	return bootstrap.NewHub([]string{"here"}).Module(0), nil
}
