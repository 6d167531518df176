package proc

import (
	"cmp"
	"os/exec"
	"runtime"
)

// A CPUShare is the processors that one rank gets.
type CPUShare struct {
	count int   // It becomes the rank's GOMAXPROCS.
	bound []int // It is empty if the rank may run on any processor.
}

// ShareCPUs divides the processors that the agent may use among ranks. If there are
// too few, bound ranks share cores in turn.
func ShareCPUs(ranks, perRank int, bind bool) []CPUShare {
	var cores [][]int
	if bind {
		cores, perRank = allowedCores(), max(perRank, 1)
	}
	shares := make([]CPUShare, ranks)
	for i := range shares {
		// The agent's own GOMAXPROCS allows for its affinity and its cgroup's quota.
		shares[i].count = cmp.Or(perRank, max(1, runtime.GOMAXPROCS(0)/ranks))
		for j := range min(perRank, len(cores)) {
			shares[i].bound = append(shares[i].bound, cores[(i*perRank+j)%len(cores)]...)
		}
	}
	return shares
}

func (s CPUShare) start(cmd *exec.Cmd) error {
	if len(s.bound) == 0 {
		return cmd.Start()
	}
	return startBound(cmd, s.bound)
}
