//go:build !portable

package idle

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Sleeper waits for descriptors in Go's network poller, by way of an epoll
// set of its own. Blocking in a system call instead would keep the rank's only
// P from the program for milliseconds. The descriptors are in the set only
// during a sleep, so that traffic wakes no thread while a caller polls.
type Sleeper struct {
	fd    int
	file  *os.File
	conn  syscall.RawConn
	ready func(fd uintptr) bool
}

// NewSleeper returns a Sleeper, which must be closed.
func NewSleeper() (*Sleeper, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	s := &Sleeper{fd: fd, file: os.NewFile(uintptr(fd), "sleeper")}
	events := make([]unix.EpollEvent, 1)
	s.ready = func(uintptr) bool {
		n, _ := unix.EpollWait(fd, events, 0)
		return n != 0 // An error counts, since waking for nothing is harmless.
	}
	s.conn, err = s.file.SyscallConn()
	return s, err
}

// Reset forgets earlier interrupts. Setting a deadline fails only after close.
func (s *Sleeper) Reset() { _ = s.file.SetReadDeadline(time.Time{}) }

// Interrupt ends a Sleep, or the next one.
func (s *Sleeper) Interrupt() { _ = s.file.SetReadDeadline(origin) }

// Sleep returns when one of the descriptors is readable, or when interrupted.
func (s *Sleeper) Sleep(descriptors []int) (err error) {
	for _, fd := range descriptors {
		event := unix.EpollEvent{Events: unix.EPOLLIN}
		if failure := unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, fd, &event); failure != nil {
			err = os.NewSyscallError("epoll_ctl", failure)
		}
	}
	if err == nil {
		err = s.conn.Read(s.ready)
	}
	for _, fd := range descriptors {
		_ = unix.EpollCtl(s.fd, unix.EPOLL_CTL_DEL, fd, nil) // It fails only if adding did.
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}

// Close frees the epoll set.
func (s *Sleeper) Close() error { return s.file.Close() }
