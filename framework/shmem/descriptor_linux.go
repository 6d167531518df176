//go:build !portable

package shmem

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// A segment has no name, so its descriptor is passed over a Unix socket. That
// also works between pid and user namespaces, where /proc/<pid>/fd does not.

// A handle is what another process needs to fetch the descriptor. Any process on the host can reach
// the socket, but only the job's ranks know the token.
type handle struct{ Socket, Token string }

// serveDescriptor gives a copy of f's descriptor to each caller of fetchDescriptor, until stop is called.
func serveDescriptor(f *os.File) (h handle, stop func(), err error) {
	h = handle{Socket: "@mca-segment-" + rand.Text(), Token: rand.Text()}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: h.Socket})
	if err != nil {
		return h, nil, err
	}
	rights := syscall.UnixRights(int(f.Fd()))
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil {
			conn, err := l.AcceptUnix()
			if err != nil {
				time.Sleep(time.Millisecond) // The listener is closed, or descriptors have run out for now.
				continue
			}
			wg.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				token := make([]byte, len(h.Token))
				_, err := io.ReadFull(conn, token)
				if err == nil && subtle.ConstantTimeCompare(token, []byte(h.Token)) == 1 {
					_, _, _ = conn.WriteMsgUnix([]byte{0}, rights, nil) // The other end reports any failure.
				}
			})
		}
	})
	return h, func() {
		cancel()
		l.Close()
		wg.Wait()
	}, nil
}

func fetchDescriptor(ctx context.Context, h handle) (*os.File, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: h.Socket})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, h.Token); err != nil {
		return nil, err
	}
	control := make([]byte, syscall.CmsgSpace(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("no descriptor arrived; is the limit on open files too low?")
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "mca-segment"), nil
}
