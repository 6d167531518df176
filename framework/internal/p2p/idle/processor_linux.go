//go:build !portable

package idle

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// moveToProcessor moves the calling thread to the processor with this index among its own,
// counting round, and leaves it free to move on. If the kernel refuses, the
// thread merely stays where it is.
func moveToProcessor(index int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, home unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() < 2 {
		return
	}
	for cpu, skip := 0, index%allowed.Count(); home.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			skip--
			if skip < 0 {
				home.Set(cpu)
			}
		}
	}
	if unix.SchedSetaffinity(0, &home) == nil {
		_ = unix.SchedSetaffinity(0, &allowed)
	}
}

// yieldProcessor returns within a time slice, so the Go scheduler need not know.
func yieldProcessor() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// contextSwitches returns how often the kernel has switched away from this thread while it could have run.
func contextSwitches() int64 {
	var usage unix.Rusage
	thread := unix.RUSAGE_THREAD
	unix.RawSyscallNoError(unix.SYS_GETRUSAGE, uintptr(thread), uintptr(unsafe.Pointer(&usage)), 0)
	return usage.Nivcsw
}
