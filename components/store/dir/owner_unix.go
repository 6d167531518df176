//go:build unix

package dir

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

const othersWrite = 0o022

// lockFolder keeps other publishers out until unlock is called, if the file system has locks.
func lockFolder(f *os.File) (unlock func()) {
	for errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX), syscall.EINTR) {
		continue
	}
	return func() { _ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN) } // Closing f unlocks it too.
}

// ownedByUser reports whether this user owns a file. Root counts too, since it could act as this user anyway.
func ownedByUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && (stat.Uid == 0 || int(stat.Uid) == os.Getuid())
}
