package shm

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func readProcess(pid int, address uint64, dst []byte) (int, error) {
	local := []unix.Iovec{{Base: &dst[0]}}
	local[0].SetLen(len(dst))
	n, err := unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(dst)}}, 0)
	if err == nil && n == 0 {
		err = io.ErrNoProgress
	}
	return n, os.NewSyscallError("process_vm_readv", err)
}

// admitTracer lets pid and its descendants read this process under Yama. Where
// there is no Yama the call fails, and nothing is needed.
func admitTracer(pid int) { _ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0) }
