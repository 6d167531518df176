package jobctl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const cautious = 0

// private leaves it to the folder's access list.
func private(fs.FileInfo) bool { return true }

func running(pid int) bool {
	p, err := os.FindProcess(pid)
	return err == nil && p.Release() == nil
}

// fallbackDir is in the user's own profile.
func fallbackDir() string { return filepath.Join(os.TempDir(), "mca") }

// tryLock reports false if another process holds the lock.
// The lock covers a byte far past the contents, which stay readable.
func tryLock(f *os.File) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, &windows.Overlapped{OffsetHigh: 1})
	return !errors.Is(err, windows.ERROR_LOCK_VIOLATION), err
}
