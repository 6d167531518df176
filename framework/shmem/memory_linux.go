package shmem

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// createMemory returns a nameless file with size bytes reserved.
func createMemory(backing Backing, dir string, size int) (*os.File, error) {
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
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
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

// mapFile maps f, at the address hint if that is free.
func (s *Segment) mapFile(f *os.File, size int, hint uintptr) error {
	// The hint is only ever a number to the kernel; nothing reads through it.
	p, err := unix.MmapPtr(int(f.Fd()), 0, unsafe.Add(nil, hint), uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("cannot map a segment of %d KiB: %w", size>>10, err)
	}
	s.mem, s.mapped = unsafe.Slice((*byte)(p), size), true
	return nil
}

func unmap(mem []byte) error { return unix.MunmapPtr(unsafe.Pointer(&mem[0]), uintptr(len(mem))) }
