//go:build !portable

package shm

import (
	"crypto/rand"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A doorbell wakes a sleeping rank. It is a datagram socket with an abstract name, so one descriptor
// can both listen and ring any number of peers. A datagram carries no data, so one from outside the
// job causes only a needless poll.
type doorbell struct {
	fd int
	to unix.SockaddrUnix
	// names caches the peers' names as strings, so that ringing allocates nothing.
	names   map[*doorbellName]string
	scratch [1]byte
}

type doorbellName [32]byte

func newSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return fd, os.NewSyscallError("socket", err)
}

// newDoorbell makes a doorbell and stores its address in name.
func newDoorbell(name *doorbellName, _ func()) (*doorbell, error) {
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	copy(name[:], "@mca-bell-"+rand.Text())
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: string(name[:])}); err != nil {
		return nil, errors.Join(os.NewSyscallError("bind", err), unix.Close(fd))
	}
	return &doorbell{fd: fd, names: map[*doorbellName]string{}}, nil
}

// ring wakes a peer. If that fails, the peer has been rung already or is gone.
func (b *doorbell) ring(name *doorbellName) {
	b.to.Name = b.names[name]
	if b.to.Name == "" {
		b.to.Name = string(name[:])
		b.names[name] = b.to.Name
	}
	if err := unix.Sendto(b.fd, b.scratch[:], 0, &b.to); !errors.Is(err, unix.EAGAIN) {
		return
	}
	// Datagrams that other peers have not read yet may have filled this socket's send buffer, so a new socket tries again.
	if fd, err := newSocket(); err == nil {
		_ = unix.Sendto(fd, b.scratch[:], 0, &b.to)
		unix.Close(fd)
	}
}

// clear discards the datagrams received so far, and returns a descriptor that the next one makes readable.
func (b *doorbell) clear() int {
	for range 64 {
		if _, err := unix.Read(b.fd, b.scratch[:]); err != nil {
			break
		}
	}
	return b.fd
}

func (b *doorbell) close() error { return unix.Close(b.fd) }
