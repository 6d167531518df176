//go:build !portable

package shm

import (
	"crypto/rand"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A bell is how a rank that sleeps is woken: a datagram socket with an abstract
// name. One descriptor both listens and rings any number of peers. A datagram
// carries nothing, so a stranger who rings only causes a poll.
type bell struct {
	fd int
	to unix.SockaddrUnix
	// The names of peers as strings, so that ringing allocates nothing.
	names map[*bellName]string
	noise [1]byte
}

type bellName [32]byte

func newSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return fd, os.NewSyscallError("socket", err)
}

// newBell makes a bell and writes its name.
func newBell(name *bellName, _ func()) (*bell, error) {
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	copy(name[:], "@mca-bell-"+rand.Text())
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: string(name[:])}); err != nil {
		return nil, errors.Join(os.NewSyscallError("bind", err), unix.Close(fd))
	}
	return &bell{fd: fd, names: map[*bellName]string{}}, nil
}

// ring wakes a peer. If that fails the peer has been rung already, or is gone.
func (b *bell) ring(name *bellName) {
	if b.to.Name = b.names[name]; b.to.Name == "" {
		b.to.Name = string(name[:])
		b.names[name] = b.to.Name
	}
	if err := unix.Sendto(b.fd, b.noise[:], 0, &b.to); !errors.Is(err, unix.EAGAIN) {
		return
	}
	// Rings that other peers have not answered yet may have used up our buffer.
	if fd, err := newSocket(); err == nil {
		_ = unix.Sendto(fd, b.noise[:], 0, &b.to)
		unix.Close(fd)
	}
}

// silence takes in the rings so far, and returns the descriptor that shows the next.
func (b *bell) silence() int {
	for range 64 {
		if _, err := unix.Read(b.fd, b.noise[:]); err != nil {
			break
		}
	}
	return b.fd
}

func (b *bell) close() error { return unix.Close(b.fd) }
