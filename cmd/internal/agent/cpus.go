package agent

import (
	"cmp"
	"os/exec"
	"runtime"
)

// A cpuShare is the processors that one rank gets.
type cpuShare struct {
	count int   // for GOMAXPROCS
	bound []int // empty if it may run anywhere
}

// share divides the processors that the agent may use among ranks. If there are
// too few, bound ranks go round them again.
func share(ranks, perRank int, bind bool) []cpuShare {
	var cores [][]int
	if bind {
		cores, perRank = allowedCores(), max(perRank, 1)
	}
	shares := make([]cpuShare, ranks)
	for i := range shares {
		// The agent's own GOMAXPROCS allows for its affinity and its cgroup's quota.
		shares[i].count = cmp.Or(perRank, max(1, runtime.GOMAXPROCS(0)/ranks))
		for j := range min(perRank, len(cores)) {
			shares[i].bound = append(shares[i].bound, cores[(i*perRank+j)%len(cores)]...)
		}
	}
	return shares
}

func (s cpuShare) start(cmd *exec.Cmd) error {
	if len(s.bound) == 0 {
		return cmd.Start()
	}
	return startBound(cmd, s.bound)
}
