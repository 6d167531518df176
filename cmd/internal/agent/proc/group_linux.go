//go:build !portable

package proc

import "syscall"

// groupLeader starts a process group, and has the kernel kill the rank if its agent is killed.
// The kernel really watches the thread that forked. That is safe, since no goroutine here ends while locked to one.
func groupLeader() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
