//go:build !linux || portable

package stream

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Without epoll, two goroutines for each connection do the blocking reads and writes. They exchange
// the bytes with the btl through buffers, so that the btl itself never blocks.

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
	s.in = s.in[n:]
	if len(s.in) > 0 || s.readErr != nil {
		s.poller.activity.Store(true)
	}
	s.changed.Broadcast()
	return n, nil
}

// await waits until ready holds, or returns false if the socket is closed. It returns with the lock held.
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
		s.poller.notify()
	}
}

func (s *socket) send() {
	defer s.mu.Unlock()
	for buf := []byte(nil); s.await(func() bool { return len(s.out) > 0 && s.writeErr == nil }); {
		buf, s.out = s.out, buf[:0]
		s.mu.Unlock()
		s.poller.notify()
		_, err := s.conn.Write(buf)
		s.mu.Lock()
		s.writeErr = err
		s.mu.Unlock()
	}
}

// A poller is a set of sockets, which wake the rank themselves.
type poller struct {
	wake     func()
	activity atomic.Bool // It is set if anything has happened since the last call to arm.
	peers    []int
}

func newPoller(wake func()) (*poller, error) { return &poller{wake: wake}, nil }

func (p *poller) notify() {
	p.activity.Store(true)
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

func (p *poller) arm() (fd int, idle bool) { return -1, !p.activity.Swap(false) }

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
