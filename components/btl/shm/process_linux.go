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

// copyProcess copies to or from another process. It makes a raw system call, because the copy is
// bounded in length, and an ordinary call could make the Go scheduler hand the processor to another
// thread.
func copyProcess(dir direction, pid int, address uint64, local []byte) (int, error) {
	call, name := uintptr(unix.SYS_PROCESS_VM_READV), "process_vm_readv"
	if dir == toPeer {
		call, name = unix.SYS_PROCESS_VM_WRITEV, "process_vm_writev"
	}
	here, there := unix.Iovec{Base: &local[0]}, unix.RemoteIovec{Base: uintptr(address), Len: len(local)}
	here.SetLen(len(local))
	n, _, errno := unix.RawSyscall6(call, uintptr(pid),
		uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	switch {
	case errno != 0:
		return 0, os.NewSyscallError(name, errno)
	case n == 0:
		return 0, io.ErrNoProgress
	}
	return int(n), nil
}

// allowTracer lets pid and its descendants reach this process's memory under
// Yama. Where there is no Yama the call fails, and nothing is needed.
func allowTracer(pid int) { _ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0) }

// mapPeerFile maps a peer's file, or returns nil. It checks the inode both before and after opening
// the file, because the pid or the descriptor may have been reused.
func mapPeerFile(pid int, l remoteKey) []byte {
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, l.fd)
	var stat unix.Stat_t
	isExpectedFile := func(err error) bool {
		return err == nil && stat.Ino == l.inode && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 0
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

func unmapPeerFile(mem []byte) {
	if mem != nil {
		_ = unix.Munmap(mem) // This cannot fail, because mem is a whole mapping that mapPeerFile made.
	}
}
