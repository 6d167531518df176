//go:build unix

package shmem

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapFile maps f, at the address hint if that is free.
func (s *Segment) mapFile(f *os.File, size int, hint uintptr) error {
	// The hint is only ever a number to the kernel; nothing reads through it.
	p, err := unix.MmapPtr(int(f.Fd()), 0, unsafe.Add(nil, hint), uintptr(size),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("cannot map a segment of %d KiB: %w", size>>10, err)
	}
	s.mem, s.mapped = unsafe.Slice((*byte)(p), size), true
	return nil
}

func unmap(mem []byte) error { return unix.MunmapPtr(unsafe.Pointer(&mem[0]), uintptr(len(mem))) }

// fits fails if f's file system has no room for size bytes. Reserving them would find that out only by
// filling the file system.
func fits(f *os.File, size int) error {
	var fs unix.Statfs_t
	_ = unix.Fstatfs(int(f.Fd()), &fs) // A file system that does not answer counts as having no limit.
	if free := fs.Bavail * uint64(fs.Bsize); fs.Blocks > 0 && uint64(size) > free {
		return fmt.Errorf("only %d KiB are free", free>>10)
	}
	return nil
}
