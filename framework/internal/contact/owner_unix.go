package contact

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// cautious keeps an open from following a link or waiting on a pipe.
const cautious = syscall.O_NOFOLLOW | syscall.O_NONBLOCK

// private reports whether this user owns a file and no other can change it.
func private(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid() && info.Mode()&0o022 == 0
}

func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	zombie := err == nil && bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
	return syscall.Kill(pid, 0) == nil && !zombie
}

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
