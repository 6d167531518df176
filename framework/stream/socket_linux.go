//go:build !portable

package stream

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The system calls here are raw, bypassing the Go scheduler, which is sound
// because none of them can block. The buffers in a message header are on the
// heap, and are dropped from it when the call returns.

// A socket is a descriptor that Go's network poller does not know about.
type socket struct {
	fd      int
	watched bool
	stop    func() // It ends the relay, if there is one.
	parts   [2]unix.Iovec
	header  unix.Msghdr
}

// detach takes over conn. A plain socket is used as it is. Anything else, such
// as a TLS connection, is relayed through a pair of sockets.
func detach(conn net.Conn) (*socket, error) {
	plain := Socket(conn)
	if plain == nil {
		return relay(conn)
	}
	defer conn.Close()
	raw, err := plain.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{stop: func() {}}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, dupErr); err == nil && withinHost(conn) {
		// Nothing is congested within a host, but the system's default, such as BBR, may pace packets all the same.
		// Reno does not, and every kernel has it.
		// If this fails, the default still works.
		_ = unix.SetsockoptString(s.fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	return s, err
}

// withinHost reports whether conn is a TCP connection whose packets never leave this host.
func withinHost(conn net.Conn) bool {
	local, _ := conn.LocalAddr().(*net.TCPAddr)
	remote, _ := conn.RemoteAddr().(*net.TCPAddr)
	return local != nil && remote != nil && (remote.IP.IsLoopback() || remote.IP.Equal(local.IP))
}

func relay(conn net.Conn) (*socket, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	inner := os.NewFile(uintptr(fds[1]), "relay")
	hangUp := func() {
		inner.Close()
		conn.Close()
	}
	var wg sync.WaitGroup
	pump := func(dst io.Writer, src io.Reader) {
		_, _ = io.Copy(dst, src) // The btl sees any failure as the end of the connection.
		hangUp()
	}
	wg.Go(func() { pump(conn, inner) })
	wg.Go(func() { pump(inner, conn) })
	return &socket{fd: fds[0], stop: func() {
		hangUp()
		wg.Wait()
	}}, nil
}

func (s *socket) transfer(call uintptr, a, b []byte) (int, syscall.Errno) {
	s.parts[0].Base, s.parts[1].Base = unsafe.SliceData(a), unsafe.SliceData(b)
	s.parts[0].SetLen(len(a))
	s.parts[1].SetLen(len(b))
	s.header.Iov = &s.parts[0]
	s.header.SetIovlen(len(s.parts))
	n, _, errno := unix.RawSyscall(call, uintptr(s.fd), uintptr(unsafe.Pointer(&s.header)),
		unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	s.parts = [2]unix.Iovec{}
	return int(n), errno
}

// transferOne is like transfer for a single buffer, which costs the kernel less.
func (s *socket) transferOne(call uintptr, b []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)),
		unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

// write sends as much of a and then b as the kernel takes now.
func (s *socket) write(a, b []byte) (int, error) {
	if len(b) == 0 {
		return ioResult(s.transferOne(unix.SYS_SENDTO, a))
	}
	return ioResult(s.transfer(unix.SYS_SENDMSG, a, b))
}

// read fills a and then b with what has arrived.
func (s *socket) read(a, b []byte) (int, error) {
	var n int
	var errno syscall.Errno
	if len(a) > 0 {
		n, errno = s.transfer(unix.SYS_RECVMSG, a, b)
	} else {
		n, errno = s.transferOne(unix.SYS_RECVFROM, b)
	}
	if n == 0 && errno == 0 {
		return 0, errClosed
	}
	return ioResult(n, errno)
}

func ioResult(n int, errno syscall.Errno) (int, error) {
	switch errno {
	case 0:
		return n, nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, errno
	}
}

// A poller is a set of sockets. Its own descriptor is readable when one of them is ready.
type poller struct {
	fd     int
	events [32]unix.EpollEvent
}

func newPoller(func()) (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	return &poller{fd: fd}, nil
}

func (*poller) add(conn net.Conn, _ int) (*socket, error) { return detach(conn) }

// watch makes the poller report when s is readable and, if writes is set, when it is writable.
func (p *poller) watch(s *socket, peer int, writes bool) error {
	op, event := unix.EPOLL_CTL_ADD, unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(peer)}
	if s.watched {
		op = unix.EPOLL_CTL_MOD
	}
	if writes {
		event.Events |= unix.EPOLLOUT
	}
	s.watched = true
	return unix.EpollCtl(p.fd, op, s.fd, &event)
}

func (p *poller) ignore(s *socket) {
	if s.watched {
		_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, s.fd, nil) // This fails only if watch did.
		s.watched = false
	}
}

// readable yields the peers whose sockets have something to read.
func (p *poller) readable(yield func(peer int) bool) {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd),
		uintptr(unsafe.Pointer(&p.events[0])), uintptr(len(p.events)), 0, 0, 0)
	if errno != 0 {
		return
	}
	for _, event := range p.events[:n] {
		if event.Events&^unix.EPOLLOUT != 0 && !yield(int(event.Fd)) {
			return
		}
	}
}

func (p *poller) arm() (fd int, idle bool) { return p.fd, true }

// remove closes the socket.
func (p *poller) remove(s *socket) {
	// Closing the descriptor would not unregister it while a child between fork and exec holds a copy.
	p.ignore(s)
	unix.Close(s.fd)
	s.stop()
}

func (p *poller) close() { unix.Close(p.fd) }
