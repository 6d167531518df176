//go:build !portable

package memorytest

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// externalChanges holds ways to change a mapping without going through its Space. None touches the contents afterwards.
var externalChanges = map[string]func(mem []byte) error{
	"Munmap":     func(mem []byte) error { return unix.MunmapPtr(unsafe.Pointer(&mem[0]), size) },
	"MunmapHalf": func(mem []byte) error { return unix.MunmapPtr(unsafe.Pointer(&mem[size/2]), size/2) },
	"Madvise":    func(mem []byte) error { return unix.Madvise(mem, unix.MADV_DONTNEED) },
	"Mremap": func(mem []byte) error {
		_, err := unix.MremapPtr(unsafe.Pointer(&mem[0]), size, nil, size/2, 0)
		return err
	},
	"Overlay": func(mem []byte) error {
		_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&mem[0]), size, unix.PROT_READ,
			unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		return err
	},
}
