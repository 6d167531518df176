//go:build unix

package jobctl

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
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

func fallbackDir() string { return fmt.Sprint("/tmp/mca-", os.Getuid()) }

// tryLock reports false if another process holds the lock.
func tryLock(f *os.File) (bool, error) {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	return !errors.Is(err, syscall.EWOULDBLOCK), err
}
