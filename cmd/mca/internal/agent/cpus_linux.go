package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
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

// allowedCores groups the agent's processors by the core whose threads they are.
func allowedCores() (cores [][]int) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	index := map[string]int{}
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		left--
		siblings, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		core := cmp.Or(string(siblings), fmt.Sprint(cpu))
		if _, seen := index[core]; !seen {
			index[core], cores = len(cores), append(cores, nil)
		}
		cores[index[core]] = append(cores[index[core]], cpu)
	}
	return cores
}

// start binds the thread that forks, so that the child is bound from its first instruction.
func (s cpuShare) start(cmd *exec.Cmd) error {
	if len(s.bound) == 0 {
		return cmd.Start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, wanted unix.CPUSet
	for _, cpu := range s.bound {
		wanted.Set(cpu)
	}
	if err := errors.Join(unix.SchedGetaffinity(0, &before), unix.SchedSetaffinity(0, &wanted)); err != nil {
		return fmt.Errorf("cannot bind it to processors %v: %w", s.bound, err)
	}
	defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // the mask was in force a moment ago
	return cmd.Start()
}

// groupLeader also has the kernel kill a rank whose agent was killed. That
// follows the forking thread, and no goroutine here ends while locked to one.
func groupLeader() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
