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

// Alive reports whether the process that wrote a card on this host may still be running.
func Alive(c Card) bool {
	if c.PidSpace != PidSpace() {
		return true // its number means nothing here
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", c.Pid))
	zombie := err == nil && bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
	return syscall.Kill(c.Pid, 0) == nil && !zombie
}

// PidSpace names the namespace in which this process's pid has its meaning.
func PidSpace() string {
	space, _ := os.Readlink("/proc/self/ns/pid") // where there are none, all are alike
	return space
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
