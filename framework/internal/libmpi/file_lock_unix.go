//go:build unix

package libmpi

import (
	"fmt"
	"os"
	"sync"
	"syscall"
)

// fileLocks keeps this process's threads apart, since the system's locks tell only processes apart.
var fileLocks sync.Mutex

// withLock calls do while no other rank writes a range of a file, or reads it if this one is writing.
func withLock(file *os.File, d direction, start, length int, do func() error) error {
	fileLocks.Lock()
	defer fileLocks.Unlock()
	lock := func(kind int16) (err error) {
		span := syscall.Flock_t{Type: kind, Start: int64(start), Len: int64(length)}
		for err = syscall.EINTR; err == syscall.EINTR; {
			err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLKW, &span)
		}
		return err
	}
	if err := lock(map[direction]int16{reading: syscall.F_RDLCK, writing: syscall.F_WRLCK}[d]); err != nil {
		return fmt.Errorf("the file system cannot lock %s: %w", file.Name(), err)
	}
	defer lock(syscall.F_UNLCK) //nolint:errcheck // It fails only if do has closed the file, which also unlocks it.
	return do()
}
