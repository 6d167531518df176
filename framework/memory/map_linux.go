//go:build !portable

package memory

import (
	"fmt"
	"math"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/framework/launch"
)

// descriptorBudget returns how many descriptors a Space may hold, which leaves most of them to the
// program. Mappings beyond the budget are not shared with peers.
var descriptorBudget = sync.OnceValue(func() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur/4, 1<<16))
})

// mapMemory returns whole pages, backed by a file if share is set and the kernel allows.
func mapMemory(size int, share bool) ([]byte, File, error) {
	page := os.Getpagesize()
	if size > math.MaxInt-page {
		return nil, File{}, unix.ENOMEM
	}
	size = (size + page - 1) / page * page
	file, flags := File{FD: -1}, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS
	if share {
		file = newFile(size)
		if file.FD >= 0 {
			flags = unix.MAP_SHARED
		}
	}
	p, err := unix.MmapPtr(file.FD, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		closeDescriptor(file.FD)
		return nil, File{}, err
	}
	return unsafe.Slice((*byte)(p), size), file, nil
}

func newFile(size int) File {
	fd, err := unix.MemfdCreate("mca-alloc", unix.MFD_CLOEXEC)
	if err != nil {
		return File{FD: -1}
	}
	if unix.Ftruncate(fd, int64(size)) != nil {
		closeDescriptor(fd)
		return File{FD: -1}
	}
	return File{FD: fd, Inode: inodeOf(fd)}
}

// inodeOf returns 0 for a descriptor that is not open, and no file has that inode.
func inodeOf(fd int) uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return stat.Ino
}

func unmapMemory(mem []byte) error { return unix.MunmapPtr(unsafe.Pointer(&mem[0]), uintptr(len(mem))) }

func closeDescriptor(fd int) {
	if fd >= 0 {
		unix.Close(fd)
	}
}

// MapFile maps the whole of a file that Locate returned in the process pid, or returns nil if it cannot.
func MapFile(pid int, f File) []byte {
	path := fmt.Sprintf("/proc/%d/fd/%d", launch.ProcPid(pid), f.FD)
	var stat unix.Stat_t
	// The inode is checked both before and after opening, because the pid or the descriptor may have been reused.
	isExpectedFile := func(err error) bool {
		return err == nil && stat.Ino == f.Inode && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 0
	}
	if !isExpectedFile(unix.Stat(path, &stat)) {
		return nil
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	if !isExpectedFile(unix.Fstat(fd, &stat)) {
		return nil
	}
	// A failure leaves mem nil.
	mem, _ := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return mem
}

// UnmapFile releases what MapFile returned.
func UnmapFile(mem []byte) {
	if mem != nil {
		_ = unix.Munmap(mem) // This cannot fail, because mem is a whole mapping.
	}
}
