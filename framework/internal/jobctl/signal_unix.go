//go:build unix

package jobctl

import (
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ParseSignal returns the signal with a name such as USR1 or SIGUSR1, or a number, if it can be caught; or 0.
func ParseSignal(word string) syscall.Signal {
	s := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(word), "SIG"))
	if n, err := strconv.Atoi(word); err == nil {
		s = syscall.Signal(n)
	}
	if unix.SignalName(s) == "" || s == syscall.SIGKILL || s == syscall.SIGSTOP {
		return 0
	}
	return s
}

// SignalName returns a name such as SIGTERM.
func SignalName(s syscall.Signal) string { return unix.SignalName(s) }
