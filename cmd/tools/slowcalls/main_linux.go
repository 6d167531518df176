// Slowcalls runs a command whose system calls are dear, as they are with costly mitigations or in a sandbox:
//
//	slowcalls STEPS COMMAND [ARGUMENT...]
//
// The kernel takes every call through that many steps of seccomp filters, which then allow it.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	stepsPerFilter = 4000 // A filter holds 4096 instructions, so more steps need several filters.
	firstArgument  = 16   // This is its offset in struct seccomp_data.
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: slowcalls STEPS COMMAND [ARGUMENT...]")
	}
	log.Fatal("slowcalls: ", run(os.Args[1], os.Args[2:]))
}

// run returns only if it fails.
func run(count string, argv []string) error {
	steps, err := strconv.Atoi(count)
	if err != nil || steps < 1 {
		return fmt.Errorf("STEPS is %q; give a positive number, such as %d", count, stepsPerFilter)
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	// Filters belong to a thread, and the command inherits those of the thread that starts it.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	for left := steps; left > 0; left -= stepsPerFilter {
		if err := addFilter(min(left, stepsPerFilter)); err != nil {
			return fmt.Errorf("the kernel refuses seccomp filters of %d steps: %w", steps, err)
		}
	}
	return unix.Exec(path, argv, os.Environ())
}

// addFilter multiplies the call's first argument again and again. The kernel would cache the verdict of a
// filter that read no argument.
func addFilter(steps int) error {
	code := slices.Concat(
		[]unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: firstArgument}},
		slices.Repeat([]unix.SockFilter{{Code: unix.BPF_ALU | unix.BPF_MUL | unix.BPF_K, K: 3}}, steps),
		[]unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}},
	)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
