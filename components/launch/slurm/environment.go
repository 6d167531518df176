package slurm

import (
	"slices"
	"strings"
)

// stepOptions lists the variables that srun reads as options, and that are meant for steps in which each
// task is a rank. In the agent's step they would withhold processors and GPUs, conflict with its own
// options, or damage its standard streams.
var stepOptions = []string{
	"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_EXACT", "SLURM_EXCLUSIVE",
	"SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES",
	"SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_MEM_BIND",
	"SLURM_DISTRIBUTION", "SLURM_HOSTFILE", "SLURM_BCAST", "SLURM_SRUN_MULTI", "SLURM_DEBUG", "SLURM_LABELIO",
	"SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR",
}

// splitEnvironment separates the variables that the agent's srun may inherit from those that it must not see.
func splitEnvironment(environment []string) (inherited, hidden []string) {
	for _, variable := range environment {
		name, _, _ := strings.Cut(variable, "=")
		name, _, _ = strings.Cut(name, "_HET_GROUP_")
		name, _, _ = strings.Cut(name, "_PACK_GROUP_") // This is the older name for a heterogeneous job's group.
		if slices.Contains(stepOptions, name) {
			hidden = append(hidden, variable)
		} else {
			inherited = append(inherited, variable)
		}
	}
	return inherited, hidden
}
