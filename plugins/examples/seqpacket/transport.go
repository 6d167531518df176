package seqpacket

import (
	"context"
	"crypto/rand"
	"errors"
	"net"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/stream"
)

// A transport makes the sockets. The endpoint's handshake works on them, since each of its messages is
// written whole and read whole.
type transport struct{}

// Listen uses an abstract name, which leaves no file behind.
func (transport) Listen(ctx context.Context, _ bootstrap.Identity) ([]net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "unixpacket", "@mca-seqpacket-"+rand.Text())
	if err != nil {
		return nil, err
	}
	return []net.Listener{l}, nil
}

func (transport) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unixpacket", address)
}

func (transport) Close() error { return nil }

// detach closes conn, and returns a descriptor of its socket that Go's network poller does not watch.
// Like conn's, it never blocks.
func detach(conn net.Conn) (fd int, err error) {
	defer conn.Close()
	raw, err := stream.Socket(conn).SyscallConn()
	if err != nil {
		return -1, err
	}
	closed := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(closed, err)
}
