//go:build !portable

package hw

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// These are the commands of membarrier(2), which makes other threads execute a fence.
const (
	query                    = 0
	globalExpedited          = 1 << 1
	registerGlobalExpedited  = 1 << 2
	privateExpedited         = 1 << 3
	registerPrivateExpedited = 1 << 4
)

func membarrier(command uintptr) (uintptr, unix.Errno) {
	result, _, errno := unix.Syscall(unix.SYS_MEMBARRIER, command, 0, 0)
	return result, errno
}

var (
	registering sync.Once
	registered  atomic.Bool
)

// Fenceable reports whether FenceHost reaches this process's threads. Registering for
// that takes milliseconds, so the first call only starts it, and short jobs never do.
func Fenceable() bool {
	registering.Do(func() { go register() })
	return registered.Load()
}

func register() {
	_, private := membarrier(registerPrivateExpedited)
	_, global := membarrier(registerGlobalExpedited)
	registered.Store(private == 0 && global == 0)
}

// CanFenceHost reports whether the kernel, and any sandbox, let this process call FenceHost.
func CanFenceHost() bool {
	commands, errno := membarrier(query)
	return errno == 0 && commands&globalExpedited != 0
}

// FenceHost returns when all earlier stores of every Fenceable process are visible, and
// their later loads see the caller's earlier stores. It interrupts all that are running.
func FenceHost() { fence(globalExpedited) }

// fenceProcess is FenceHost for the threads of this process.
func fenceProcess() { fence(privateExpedited) }

func fence(command uintptr) {
	_, errno := membarrier(command)
	for errno == unix.ENOMEM {
		_, errno = membarrier(command)
	}
	if errno != 0 {
		panic("mca: the kernel no longer allows membarrier, which it did at first: " + errno.Error())
	}
}
