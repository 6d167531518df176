//go:build !linux || portable

package stream

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Without epoll, two goroutines stand in for the kernel: they block on a
// connection, and trade its bytes with the btl through buffers that never do.

const socketBuffer = 256 << 10

type socket struct {
	conn    net.Conn
	poller  *poller
	workers sync.WaitGroup

	mu                sync.Mutex
	changed           sync.Cond
	in, out           []byte
	readErr, writeErr error
	closed            bool
}

// write takes as much of a and then b as there is room for.
func (s *socket) write(a, b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.out)
	for _, part := range [][]byte{a, b} {
		s.out = append(s.out, part[:min(len(part), socketBuffer-len(s.out))]...)
	}
	s.changed.Broadcast()
	return len(s.out) - before, s.writeErr
}

// read fills a and then b with what has arrived.
func (s *socket) read(a, b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.in) == 0 {
		return 0, s.readErr
	}
	n := copy(a, s.in)
	n += copy(b, s.in[n:])
	if s.in = s.in[n:]; len(s.in) > 0 || s.readErr != nil {
		s.poller.news.Store(true)
	}
	s.changed.Broadcast()
	return n, nil
}

// await returns with the lock held, and false if the socket is closed.
func (s *socket) await(ready func() bool) bool {
	for s.mu.Lock(); !ready() && !s.closed; {
		s.changed.Wait()
	}
	return !s.closed
}

func (s *socket) receive() {
	defer s.mu.Unlock()
	for buf := make([]byte, socketBuffer); s.await(func() bool { return len(s.in) == 0 && s.readErr == nil }); {
		s.mu.Unlock()
		n, err := s.conn.Read(buf)
		if errors.Is(err, io.EOF) {
			err = errClosed
		}
		s.mu.Lock()
		s.in, s.readErr = buf[:n], err
		s.mu.Unlock()
		s.poller.announce()
	}
}

func (s *socket) send() {
	defer s.mu.Unlock()
	for buf := []byte(nil); s.await(func() bool { return len(s.out) > 0 && s.writeErr == nil }); {
		buf, s.out = s.out, buf[:0]
		s.mu.Unlock()
		s.poller.announce()
		_, err := s.conn.Write(buf)
		s.mu.Lock()
		s.writeErr = err
		s.mu.Unlock()
	}
}

// A poller is a set of sockets, which wake the rank themselves.
type poller struct {
	wake  func()
	news  atomic.Bool // since the rank last meant to sleep
	peers []int
}

func newPoller(wake func()) (*poller, error) { return &poller{wake: wake}, nil }

func (p *poller) announce() {
	p.news.Store(true)
	p.wake()
}

func (p *poller) add(conn net.Conn, peer int) (*socket, error) {
	s := &socket{conn: conn, poller: p}
	s.changed.L, p.peers = &s.mu, append(p.peers, peer)
	s.workers.Go(s.receive)
	s.workers.Go(s.send)
	return s, nil
}

func (*poller) watch(*socket, int, bool) error { return nil }
func (*poller) ignore(*socket)                 {}

// readable yields every peer, since a read that finds nothing is cheap.
func (p *poller) readable(yield func(peer int) bool) {
	for _, peer := range p.peers {
		if !yield(peer) {
			return
		}
	}
}

func (p *poller) arm() (fd int, idle bool) { return -1, !p.news.Swap(false) }

// remove closes the socket.
func (*poller) remove(s *socket) {
	s.mu.Lock()
	s.closed = true
	s.changed.Broadcast()
	s.mu.Unlock()
	s.conn.Close()
	s.workers.Wait()
}

func (*poller) close() {}
