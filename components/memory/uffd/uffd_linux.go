//go:build !portable

package uffd

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/memory"
)

// These constants come from linux/userfaultfd.h.
const (
	userModeOnly = 1
	apiVersion   = 0xaa

	ioctlAPI        = 0xc018aa3f
	ioctlRegister   = 0xc020aa00
	ioctlUnregister = 0x8010aa01

	featureRemap   = 1 << 2
	featureRemove  = 1 << 3
	featureUnmap   = 1 << 6
	featureWPAsync = 1 << 15 // It allows any kind of mapping to be registered.

	// No page is ever write-protected, so registering in this mode produces events but no faults.
	modeWriteProtect = 1 << 1

	eventRemap  = 0x14
	eventRemove = 0x15
	eventUnmap  = 0x16
)

type module struct {
	file *os.File
	conn syscall.RawConn

	mu sync.RWMutex
	fd int // Drain uses it directly, for speed on the message path. It is -1 after Close.
}

func open(context.Context, framework.Settings) (memory.Module, error) {
	fd, _, errno := unix.Syscall(unix.SYS_USERFAULTFD, unix.O_CLOEXEC|unix.O_NONBLOCK|userModeOnly, 0, 0)
	if errno != 0 {
		return nil, framework.Decline("the kernel refuses userfaultfd: %v", errno)
	}
	// The features are set before os.NewFile, because until then the descriptor cannot be polled.
	if err := ioctl(fd, ioctlAPI, apiVersion, featureRemap|featureRemove|featureUnmap|featureWPAsync); err != nil {
		unix.Close(int(fd))
		return nil, framework.Decline("the kernel's userfaultfd is too old (Linux 6.7 is needed): %v", err)
	}
	m := &module{file: os.NewFile(fd, "userfaultfd"), fd: int(fd)}
	var err error
	m.conn, err = m.file.SyscallConn()
	return m, err
}

// ioctl makes a request whose argument is a struct of at most four 64-bit words.
func ioctl(fd, request uintptr, words ...uint64) error {
	var arg [4]uint64
	copy(arg[:], words)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(unsafe.Pointer(&arg))); errno != 0 {
		return errno
	}
	return nil
}

func (m *module) control(request uintptr, mem []byte) (err error) {
	closed := m.conn.Control(func(fd uintptr) {
		err = ioctl(fd, request, uint64(uintptr(unsafe.Pointer(&mem[0]))), uint64(len(mem)), modeWriteProtect)
	})
	return errors.Join(closed, err)
}

func (*module) Sees() memory.Sight         { return memory.Everything }
func (m *module) Watch(mem []byte) error   { return m.control(ioctlRegister, mem) }
func (m *module) Unwatch(mem []byte) error { return m.control(ioctlUnregister, mem) }

func (m *module) Wait() error {
	return m.conn.Read(func(fd uintptr) bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return n != 0
	})
}

func (m *module) Drain(report func(memory.Change)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for m.fd >= 0 {
		var event [32]byte
		n, _, _ := unix.RawSyscall(unix.SYS_READ, uintptr(m.fd), uintptr(unsafe.Pointer(&event)), uintptr(len(event)))
		if int(n) != len(event) {
			return
		}
		word := func(i int) uintptr { return uintptr(binary.NativeEndian.Uint64(event[8*i:])) }
		switch event[0] {
		case eventUnmap, eventRemove:
			report(memory.Change{Addr: word(1), Size: word(2) - word(1), Unmapped: event[0] == eventUnmap})
		case eventRemap: // An unmap event follows if the old range went away.
			report(memory.Change{Addr: word(1), Size: word(3)})
		}
	}
}

func (m *module) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fd < 0 {
		return nil
	}
	m.fd = -1
	return m.file.Close()
}
