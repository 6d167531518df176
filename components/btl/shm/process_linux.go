//go:build !portable

package shm

import (
	"fmt"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const defaultDir = "/dev/shm"

// copyProcess makes a raw call, since telling the Go scheduler of a copy that
// is bounded in length would have it hand the processor to another thread.
func copyProcess(way direction, pid int, address uint64, local []byte) (int, error) {
	call, name := uintptr(unix.SYS_PROCESS_VM_READV), "process_vm_readv"
	if way == toPeer {
		call, name = unix.SYS_PROCESS_VM_WRITEV, "process_vm_writev"
	}
	here, there := unix.Iovec{Base: &local[0]}, unix.RemoteIovec{Base: uintptr(address), Len: len(local)}
	here.SetLen(len(local))
	n, _, errno := unix.RawSyscall6(call, uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	switch {
	case errno != 0:
		return 0, os.NewSyscallError(name, errno)
	case n == 0:
		return 0, io.ErrNoProgress
	}
	return int(n), nil
}

// admitTracer lets pid and its descendants reach this process's memory under
// Yama. Where there is no Yama the call fails, and nothing is needed.
func admitTracer(pid int) { _ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0) }

// mapLent maps a peer's file, or returns nil. The inode shows that the pid and
// the descriptor still mean what they did, before anything is opened.
func mapLent(pid int, l loan) []byte {
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, l.fd)
	var stat unix.Stat_t
	right := func(err error) bool {
		return err == nil && stat.Ino == l.inode && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 0
	}
	if !right(unix.Stat(path, &stat)) {
		return nil
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	if !right(unix.Fstat(fd, &stat)) {
		return nil
	}
	mem, _ := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED) // nil if it fails
	return mem
}

func unmapLent(mem []byte) {
	if mem != nil {
		_ = unix.Munmap(mem) // it is whole, and ours
	}
}
