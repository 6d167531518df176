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

// watchedPolls is how many polls after an Arm the poller keeps watching a small set of wires. They
// then go unwatched until the next Arm, because a watched socket takes longer to deliver each packet.
const watchedPolls = 1024

// BTL makes a btl from a transport, and closes the transport when the btl is closed. The btl connects
// to a peer on first use. If the transport is a checkpoint.Listener, the btl passes the states on to
// it.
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

// A module is a btl over a Transport. Goroutines make the links. After that, the caller of Send and
// Poll uses the sockets directly, because a hand-off to the Go scheduler would cost more than the
// message.
type module struct {
	transport Transport
	settings  framework.Settings
	limits    btl.Limits

	host     btl.Host
	endpoint *Endpoint
	poller   *poller
	wires    map[int]*wire // The key is the peer. The value is nil while connecting and after a loss.
	live     []*wire
	polls    int // It counts the polls since all wires were last watched.

	pending  atomic.Bool // It is set while newLinks is not empty.
	mu       sync.Mutex
	newLinks []Link
}

func (m *module) Start(ctx context.Context, host btl.Host) (address []byte, err error) {
	m.host = host
	if m.poller, err = newPoller(host.Wake); err != nil {
		return nil, err
	}
	config := Config{Settings: m.settings, Identity: host.Identity, Purpose: "btl"}
	m.endpoint, err = Listen(ctx, m.transport, config, func(l Link) {
		if err := CheckSocket(l.Conn); err != nil {
			l = Link{Peer: l.Peer, Err: errors.Join(err, l.Conn.Close())}
		}
		m.mu.Lock()
		m.newLinks = append(m.newLinks, l)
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
		m.markLost(w, err)
	} else if w.blocked == sent {
		w.blocked = !sent
		if m.polls < watchedPolls {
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
		m.attachNewLinks()
	}
	if len(m.live) <= fewWires {
		m.polls++
		if m.polls == watchedPolls {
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
		m.markLost(w, err)
	}
	return progress || err != nil
}

func (m *module) takeNewLinks() []Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	links := m.newLinks
	m.newLinks = nil
	m.pending.Store(false)
	return links
}

func (m *module) attachNewLinks() {
	m.watchAll()
	for _, l := range m.takeNewLinks() {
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
		m.markLost(w, err)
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
	m.host.Wake() // A goroutine that sleeps on the poller must arm it again.
}

// markLost closes a wire and reports its peer lost. The wire stays in live, because Poll may be ranging over that.
func (m *module) markLost(w *wire, err error) {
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
	for _, l := range m.takeNewLinks() {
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
