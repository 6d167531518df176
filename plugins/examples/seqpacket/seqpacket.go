// Package seqpacket is a btl over Linux's SOCK_SEQPACKET sockets, which carry each frame as one packet.
// It is no byte stream, so it implements btl.Module itself. The same code runs compiled in and as a plugin.
package seqpacket

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/stream"
)

const (
	headerSize = 24
	// maxPayload keeps a packet well within a socket's default send buffer, which must hold all of it.
	maxPayload = 64 << 10
)

// Component is the seqpacket btl component.
var Component = btl.Component{
	Name:        "seqpacket",
	Description: "SOCK_SEQPACKET sockets, within a host",
	Priority:    20, // This is above tcp and below shm.
	Open: func(_ context.Context, s framework.Settings) (btl.Module, error) {
		return &module{settings: s, epoll: -1, sockets: map[int]*socket{}}, nil
	},
}

func init() { btl.Framework.Register(Component) }

// A module has one socket for each peer that it has talked to. An endpoint's goroutines make them, and after
// that only the module's methods touch them.
type module struct {
	settings framework.Settings
	host     btl.Host
	endpoint *stream.Endpoint
	epoll    int             // It is readable when a socket has a packet, or has the room that Send waits for.
	sockets  map[int]*socket // The key is the peer. The value is nil while connecting and after a loss.
	events   [16]unix.EpollEvent
	packet   [headerSize + maxPayload]byte

	mu       sync.Mutex
	newLinks []stream.Link
}

type socket struct {
	fd   int
	full bool // It refused the last packet.
}

func (m *module) Start(ctx context.Context, host btl.Host) (address []byte, err error) {
	m.host = host
	if m.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// Anybody on the host can connect. An endpoint lets in only the job's ranks, and settles crossed dials.
	config := stream.Config{Settings: m.settings, Identity: host.Identity, Purpose: "btl seqpacket"}
	m.endpoint, err = stream.Listen(ctx, transport{}, config, func(l stream.Link) {
		m.mu.Lock()
		m.newLinks = append(m.newLinks, l)
		m.mu.Unlock()
		host.Wake()
	})
	if err != nil {
		return nil, err
	}
	return []byte(m.endpoint.Addresses()[0]), nil
}

func (m *module) Reach(peer int) error {
	if _, local := m.host.LocalIndex(peer); !local {
		return errors.New("the ranks are on different hosts")
	}
	if peer == m.host.Rank {
		return errors.New("a rank does not connect to itself")
	}
	return nil
}

func (*module) Limits() btl.Limits {
	return btl.Limits{Eager: maxPayload, MinPiece: maxPayload, MaxPiece: maxPayload}
}

func (m *module) Send(peer int, h btl.Header, payload []byte) bool {
	s, known := m.sockets[peer]
	if !known {
		m.sockets[peer] = nil
		m.endpoint.Connect(peer, func(ctx context.Context) ([]string, error) {
			address, err := m.host.Lookup(ctx, peer)
			return []string{string(address)}, err
		})
	}
	if s == nil {
		return false
	}
	var header [headerSize]byte
	for i, word := range [...]uint64{h.A, h.B, h.C} {
		binary.NativeEndian.PutUint64(header[8*i:], word)
	}
	_, err := unix.SendmsgBuffers(s.fd, [][]byte{header[:], payload}, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	sent, full := err == nil, errors.Is(err, unix.EAGAIN)
	if sent || full {
		err = nil
		if full != s.full {
			s.full = full
			err = m.watch(unix.EPOLL_CTL_MOD, peer, s)
		}
	}
	if err != nil {
		m.lose(peer, err)
	}
	return sent
}

// watch has epoll report a socket's packets and, while the socket is full, its room.
func (m *module) watch(op, peer int, s *socket) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(peer)}
	if s.full {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(m.epoll, op, s.fd, &event)
}

func (m *module) Poll() (progress bool) {
	for _, l := range m.takeNewLinks() {
		if err := m.adopt(l); err != nil {
			m.lose(l.Peer, err)
		}
		progress = true
	}
	n, _ := unix.EpollWait(m.epoll, m.events[:], 0) // It fails only if it is interrupted.
	for _, event := range m.events[:max(n, 0)] {
		progress = m.receive(int(event.Fd)) || progress
	}
	return progress
}

func (m *module) takeNewLinks() (links []stream.Link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	links, m.newLinks = m.newLinks, nil
	return links
}

func (m *module) adopt(l stream.Link) error {
	if l.Err != nil {
		return l.Err
	}
	fd, err := detach(l.Conn)
	if err != nil {
		return err
	}
	m.sockets[l.Peer] = &socket{fd: fd}
	return m.watch(unix.EPOLL_CTL_ADD, l.Peer, m.sockets[l.Peer])
}

// receive delivers a packet from peer, if there is one.
func (m *module) receive(peer int) (progress bool) {
	s := m.sockets[peer]
	if s == nil { // A Send from within Deliver has lost it.
		return false
	}
	switch n, err := unix.Read(s.fd, m.packet[:]); {
	case errors.Is(err, unix.EAGAIN):
		return false
	case err != nil:
		m.lose(peer, err)
	case n < headerSize:
		m.lose(peer, errors.New("it closed the connection"))
	default:
		word := func(i int) uint64 { return binary.NativeEndian.Uint64(m.packet[8*i:]) }
		m.host.Sink.Deliver(peer, btl.Header{A: word(0), B: word(1), C: word(2)}, m.packet[headerSize:n])
	}
	return true
}

func (m *module) lose(peer int, err error) {
	if s := m.sockets[peer]; s != nil {
		// Closing would not unregister the socket while a child between fork and exec holds a copy.
		_ = m.watch(unix.EPOLL_CTL_DEL, peer, s)
		unix.Close(s.fd)
	}
	m.sockets[peer] = nil
	m.host.Sink.Lost(peer, err)
}

func (m *module) Arm() (fd int, idle bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.epoll, len(m.newLinks) == 0
}

func (m *module) Close() error {
	if m.endpoint != nil {
		m.endpoint.Close()
	}
	for _, l := range m.takeNewLinks() {
		if l.Conn != nil {
			l.Conn.Close()
		}
	}
	for _, s := range m.sockets {
		if s != nil {
			unix.Close(s.fd)
		}
	}
	if m.epoll >= 0 {
		unix.Close(m.epoll)
	}
	m.endpoint, m.sockets, m.epoll = nil, nil, -1
	return nil
}
