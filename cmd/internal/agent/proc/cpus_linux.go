//go:build !portable

package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// allowedCores groups the agent's processors by physical core.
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

// reserve marks a core as this job's until the agent ends, or returns false if another job has done so.
// The mark is an abstract socket address, which all users' agents see and which the kernel frees.
func reserve(core []int) bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: fmt.Sprint("@mca/core/", core[0])}); err != nil {
		unix.Close(fd)
	}
	return !errors.Is(err, unix.EADDRINUSE)
}

// startBound binds the thread that forks, so that the child is bound from its first instruction.
func startBound(cmd *exec.Cmd, cpus []int) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, wanted unix.CPUSet
	for _, cpu := range cpus {
		wanted.Set(cpu)
	}
	if err := errors.Join(unix.SchedGetaffinity(0, &before), unix.SchedSetaffinity(0, &wanted)); err != nil {
		return fmt.Errorf("cannot bind it to processors %v: %w", cpus, err)
	}
	defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // The mask was in force a moment ago.
	return cmd.Start()
}
