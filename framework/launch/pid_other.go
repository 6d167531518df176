//go:build !linux

package launch

// ProcPid returns the number under which /proc has a process. It is for the runtime's own use.
func ProcPid(pid int) int { return pid }
