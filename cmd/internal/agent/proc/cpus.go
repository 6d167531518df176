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

// ShareCPUs divides the processors that the agent may use among ranks. Bound ranks get cores that no other job is
// bound to, as far as there are any, and contended says that there were too few. If there are too few cores altogether,
// ranks share them in turn.
func ShareCPUs(ranks, perRank int, bind bool) (shares []CPUShare, contended bool) {
	var cores [][]int
	if bind {
		perRank = max(perRank, 1)
		cores, contended = chooseCores(ranks * perRank)
	}
	shares = make([]CPUShare, ranks)
	for i := range shares {
		// The agent's own GOMAXPROCS allows for its affinity and its cgroup's quota.
		shares[i].count = cmp.Or(perRank, max(1, runtime.GOMAXPROCS(0)/ranks))
		for j := range min(perRank, len(cores)) {
			shares[i].bound = append(shares[i].bound, cores[(i*perRank+j)%len(cores)]...)
		}
	}
	return shares, contended
}

// chooseCores returns up to n cores, and reports whether another job has reserved any of them.
func chooseCores(n int) (cores [][]int, contended bool) {
	var taken [][]int
	for _, core := range allowedCores() {
		switch {
		case len(cores) == n:
		case reserve(core):
			cores = append(cores, core)
		default:
			taken = append(taken, core)
		}
	}
	taken = taken[:min(len(taken), n-len(cores))]
	return append(cores, taken...), len(taken) > 0
}

func (s CPUShare) start(cmd *exec.Cmd) error {
	if len(s.bound) == 0 {
		return cmd.Start()
	}
	return startBound(cmd, s.bound)
}
