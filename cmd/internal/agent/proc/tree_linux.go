//go:build !portable

package proc

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// startInit starts the first process of a Tree, without the stray descriptors that this one may have inherited.
func startInit(cmd *exec.Cmd) error {
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) // If this fails, saving names the descriptor.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWTIME}
	return cmd.Start()
}

// drained reports whether a pipe is open and empty.
func drained(pipe *os.File) (empty bool) {
	output{pipe}.control(func(fd int) {
		n, _ := unix.IoctlGetInt(fd, unix.TIOCINQ)
		empty = n == 0
	})
	return empty
}

// threads returns the ids of a process's threads.
func threads(pid int) (ids []int) {
	folders, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, folder := range folders {
		id, _ := strconv.Atoi(filepath.Base(folder)) // The kernel writes numbers here.
		ids = append(ids, id)
	}
	return ids
}

func children(pid int) (pids []int) {
	for _, thread := range threads(pid) {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread)) // The thread may have ended.
		for field := range strings.FieldsSeq(string(list)) {
			child, _ := strconv.Atoi(field)
			pids = append(pids, child)
		}
	}
	return pids
}

// childrenByInnerPid returns the pids of a process's children, by those that they have in their own namespace.
func childrenByInnerPid(pid int) map[int]int {
	innermost, outer := regexp.MustCompile(`(?m)^NSpid:.*\s(\d+)$`), map[int]int{}
	for _, child := range children(pid) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", child))
		if match := innermost.FindSubmatch(status); match != nil {
			inner, _ := strconv.Atoi(string(match[1]))
			outer[inner] = child
		}
	}
	return outer
}

// bindTree binds every thread of a process and of its descendants, unless there are no processors to bind them to.
func bindTree(pid int, cpus []int) {
	if len(cpus) == 0 {
		return
	}
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	for _, thread := range threads(pid) {
		_ = unix.SchedSetaffinity(thread, &set) // The processors are among the agent's own.
	}
	for _, child := range children(pid) {
		bindTree(child, cpus)
	}
}
