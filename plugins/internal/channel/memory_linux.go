//go:build !portable

package channel

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// createMemory returns a nameless file of size bytes, which the size of /dev/shm does not limit.
func createMemory(size int) (*os.File, error) {
	fd, err := unix.MemfdCreate("mca-segment", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f := os.NewFile(uintptr(fd), "mca-segment")
	if err := f.Truncate(int64(size)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
