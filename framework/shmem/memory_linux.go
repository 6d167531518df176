//go:build !portable

package shmem

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// createMemory returns a nameless file with size bytes reserved. Other processes can fetch its
// descriptor through h until cleanup is called.
func createMemory(backing Backing, dir string, size int) (f *os.File, h handle, cleanup func(), err error) {
	if f, err = reserve(backing, dir, size); err != nil {
		return nil, h, nil, err
	}
	h, stop, err := serveDescriptor(f)
	if err != nil {
		return nil, h, nil, errors.Join(err, f.Close())
	}
	return f, h, func() {
		stop()
		f.Close()
	}, nil
}

func reserve(backing Backing, dir string, size int) (*os.File, error) {
	where := "memory"
	fd, err := -1, errors.ErrUnsupported
	if backing != File {
		fd, err = unix.MemfdCreate("mca-segment", unix.MFD_CLOEXEC)
	}
	if err != nil && backing != Memfd {
		where = cmp.Or(dir, "/dev/shm")
		fd, err = createNameless(where)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot create a segment in %s: %w", where, err)
	}
	f := os.NewFile(uintptr(fd), "mca-segment")
	// Starting from EINTR makes the loop run once if the segment fits, and not at all if it does not.
	for err = cmp.Or[error](fits(f, size), unix.EINTR); errors.Is(err, unix.EINTR); {
		err = unix.Fallocate(fd, 0, 0, int64(size))
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("cannot reserve %d KiB in %s: %w", size>>10, where, err)
	}
	return f, nil
}

func createNameless(dir string) (int, error) {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if !errors.Is(err, unix.EOPNOTSUPP) && !errors.Is(err, unix.EISDIR) {
		return fd, err
	}
	f, err := os.CreateTemp(dir, "mca-")
	if err != nil {
		return -1, err
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return -1, err
	}
	return unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}
