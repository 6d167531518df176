// Package single is the bootstrap of a program that no launcher started: a job of one rank.
package single

import (
	"context"
	"os"
	"strconv"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/params"
)

// Component is bootstrap single.
var Component = bootstrap.Component{
	Name:        "single",
	Description: "a job of one rank, with no launcher",
	Priority:    0,
	Open:        open,
}

func init() { bootstrap.Framework.Register(Component) }

// launchers say in these variables how many processes they started.
var launchers = []struct{ variable, name, remedy string }{
	{"OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun", "use mca run or MPICH's mpiexec"},
	{"PMI_SIZE", "a PMI launcher", "allow pmi1 and pmi2 in the bootstrap parameter"},
	{"SLURM_STEP_NUM_TASKS", "srun", "use srun --mpi=pmi2"},
}

// open refuses to turn what was meant as one job into many of one rank each.
func open(_ context.Context, s framework.Settings) (bootstrap.Module, error) {
	chosen, _ := s.Params.Lookup(bootstrap.Framework.Name)
	for _, l := range launchers {
		if n, _ := strconv.Atoi(os.Getenv(l.variable)); n > 1 && chosen.Value != "single" {
			return nil, params.Errorf("%s started this as one of %d processes, but it cannot reach the others; %s, or set MCA_PARAM_bootstrap=single for separate jobs", l.name, n, l.remedy)
		}
	}
	return bootstrap.NewHub([]string{"here"}).Module(0), nil
}
