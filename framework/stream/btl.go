package stream

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
)

// DefaultLimits suit a kernel socket.
var DefaultLimits = btl.Limits{Eager: 64 << 10, MinPiece: 2 << 20, MaxPiece: 2 << 20}

// fewWires is how many sockets are cheaper to read in turn than to ask the poller about.
const fewWires = 2

// A socket that the poller watches takes longer to deliver each packet. So a few
// wires go unwatched from this many polls after an Arm until the next.
const watchedPolls = 1024

// BTL makes a btl of a transport, which it closes in the end. It connects to a
// peer on first use. If the transport is a checkpoint.Listener, so is the btl.
func BTL(t Transport, s framework.Settings, limits btl.Limits) btl.Module {
	return &module{transport: t, settings: s, limits: limits, wires: map[int]*wire{}}
}

// TransportOf returns the transport of a module that BTL made, or nil.
func TransportOf(m btl.Module) Transport {
	if m, ok := m.(*module); ok {
		return m.transport
	}
	return nil
}

// Goroutines make the links. After that, whoever calls Send and Poll uses the
// sockets directly: a hand-off to the Go scheduler would cost more than the message.
type module struct {
	transport Transport
	settings  framework.Settings
	limits    btl.Limits

	host     btl.Host
	endpoint *Endpoint
	poller   *poller
	wires    map[int]*wire // by peer; nil while connecting and once lost
	live     []*wire
	polls    int // since the wires were last all watched

	pending atomic.Bool // arrived is not empty
	mu      sync.Mutex
	arrived []Link
}

func (m *module) Start(ctx context.Context, host btl.Host) (address []byte, err error) {
	m.host = host
	if m.poller, err = newPoller(host.Wake); err != nil {
		return nil, err
	}
	config := Config{Settings: m.settings, Identity: host.Identity, Purpose: "btl"}
	m.endpoint, err = Listen(ctx, m.transport, config, func(l Link) {
		m.mu.Lock()
		m.arrived = append(m.arrived, l)
		m.pending.Store(true)
		m.mu.Unlock()
		host.Wake()
	})
	if err != nil {
		return nil, err
	}
	return []byte(strings.Join(m.endpoint.Addresses(), "\n")), nil
}

func (m *module) Reach(peer int) error {
	if peer == m.host.Rank {
		return errors.New("a rank does not connect to itself")
	}
	return m.endpoint.Reach(peer)
}

func (m *module) Limits() btl.Limits { return m.limits }

func (m *module) Send(peer int, h btl.Header, payload []byte) bool {
	w, known := m.wires[peer]
	if !known {
		m.wires[peer] = nil
		m.endpoint.Connect(peer, func(ctx context.Context) ([]string, error) {
			address, err := m.host.Lookup(ctx, peer)
			return strings.Split(string(address), "\n"), err
		})
	}
	if w == nil {
		return false
	}
	sent, err := w.send(h, payload)
	if err != nil {
		m.lose(w, err)
	} else if w.blocked == sent {
		if w.blocked = !sent; m.polls < watchedPolls {
			m.watch(w)
		}
	}
	return sent
}

func (m *module) Batch(peer int, h btl.Header, payload []byte) bool {
	w := m.wires[peer]
	return w != nil && w.batch(h, payload)
}

func (m *module) Poll() bool {
	progress := m.pending.Load()
	if progress {
		m.adopt()
	}
	if len(m.live) <= fewWires {
		if m.polls++; m.polls == watchedPolls {
			m.ignoreAll()
		}
		for _, w := range m.live {
			progress = m.receive(w) || progress
		}
		return progress
	}
	for peer := range m.poller.readable {
		progress = m.receive(m.wires[peer]) || progress
	}
	return progress
}

func (m *module) receive(w *wire) bool {
	if w == nil || w.lost {
		return false
	}
	progress, err := w.receive(m.host.Sink)
	if err != nil {
		m.lose(w, err)
	}
	return progress || err != nil
}

func (m *module) takeArrived() []Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	links := m.arrived
	m.arrived = nil
	m.pending.Store(false)
	return links
}

func (m *module) adopt() {
	m.watchAll()
	for _, l := range m.takeArrived() {
		var s *socket
		err := l.Err
		if err == nil {
			s, err = m.poller.add(l.Conn, l.Peer)
		}
		if err != nil {
			m.host.Sink.Lost(l.Peer, err)
			continue
		}
		m.settings.Log.Debug("connected", "peer", l.Peer)
		w := newWire(s, l.Peer)
		m.wires[l.Peer], m.live = w, append(m.live, w)
		m.watch(w)
	}
}

func (m *module) watch(w *wire) {
	if w.lost {
		return
	}
	if err := m.poller.watch(w.socket, w.peer, w.blocked); err != nil {
		m.lose(w, err)
	}
}

func (m *module) watchAll() {
	if m.polls >= watchedPolls {
		for _, w := range m.live {
			m.watch(w)
		}
	}
	m.polls = 0
}

func (m *module) ignoreAll() {
	for _, w := range m.live {
		m.poller.ignore(w.socket)
	}
	m.host.Wake() // whoever sleeps on the poller must arm it again
}

// lose leaves the wire among the live ones, since Poll may be ranging over them.
func (m *module) lose(w *wire, err error) {
	if !w.lost {
		w.lost, m.wires[w.peer] = true, nil
		m.poller.remove(w.socket)
		m.host.Sink.Lost(w.peer, err)
	}
}

func (m *module) Arm() (fd int, idle bool) {
	m.watchAll()
	fd, idle = m.poller.arm()
	return fd, idle && !m.pending.Load()
}

func (m *module) Enter(ctx context.Context, state checkpoint.State) error {
	if l, ok := m.transport.(checkpoint.Listener); ok {
		return l.Enter(ctx, state)
	}
	return nil
}

func (m *module) Close() error {
	if m.endpoint != nil {
		m.endpoint.Close()
	}
	for _, l := range m.takeArrived() {
		if l.Conn != nil {
			l.Conn.Close()
		}
	}
	for _, w := range m.live {
		if !w.lost {
			m.poller.remove(w.socket)
		}
	}
	if m.poller != nil {
		m.poller.close()
	}
	m.endpoint, m.poller, m.live = nil, nil, nil
	return m.transport.Close()
}
