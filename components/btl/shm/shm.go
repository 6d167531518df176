// Package shm is the btl through shared memory, between the ranks of one host.
//
// The host's ranks share one segment. In it each has a ring that all the others
// write to, and a card that says how to wake it and how to read its memory.
package shm

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/shmem"
	"github.com/mca/mca/params"
)

// Component is btl shm.
var Component = btl.Component{
	Name:        "shm",
	Description: "shared memory, within a host",
	Priority:    50,
	Params:      []params.Spec{backing.Spec, directory.Spec, ringSize.Spec, eagerLimit.Spec, ringLimit.Spec, copyMode.Spec, cacheSize.Spec, allowPtrace.Spec},
	Open: func(_ context.Context, s framework.Settings) (btl.Module, error) {
		return &module{settings: s, mode: copyMode.Get(s.Params)}, nil
	},
}

func init() { btl.Framework.Register(Component) }

type module struct {
	settings framework.Settings
	mode     string
	host     btl.Host
	limits   btl.Limits

	segment     *shmem.Segment
	unattached  error        // why there is no segment
	neighbours  []*neighbour // by rank, less the host's lowest; nil for ranks elsewhere
	lowest      int
	inbox       *shmem.Reader
	landing     []byte // where the payload at the head of the inbox is going
	landed      int
	bell        *bell
	refused     []*neighbour // whose rings were full
	token       *token
	cache       *cache
	lender      *lender
	unsubscribe func()
}

// A neighbour is a rank on this host.
type neighbour struct {
	ring    *shmem.Ring
	writer  *shmem.Writer
	card    *card
	refused int  // size of the payload that did not fit, or -1
	listed  bool // it is in module.refused
	memory  process
}

func (m *module) Start(ctx context.Context, host btl.Host) (address []byte, err error) {
	set := m.settings.Params
	capacity := ringCapacity(set, len(host.Local))
	m.host, m.lowest = host, host.Local[0]
	m.cache = &cache{limit: cacheSize.Get(set), entries: map[cacheKey]cached{}}
	m.lender = &lender{wake: host.Wake, lent: map[uintptr]*lending{}}
	m.unsubscribe = host.Memory.Subscribe(m.lender)
	m.limits = limitsOf(set, capacity)

	span := host.Local[len(host.Local)-1] - m.lowest + 1
	plan := shmem.Plan{Backing: shmem.Backing(backing.Get(set)), Dir: directory.Get(set)}
	var rings, cards []shmem.Region
	for range host.Local {
		cards = append(cards, plan.Reserve(cardSize))
	}
	for range host.Local {
		rings = append(rings, plan.Reserve(shmem.RingSize(capacity, span)))
	}
	m.segment, err = plan.Commit(ctx, host.Neighbours)
	if errors.Is(err, shmem.ErrUnavailable) && host.Rank != m.lowest {
		// The others may do without this rank. If nobody has a segment, the first says so.
		m.unattached = err
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; see btl_shm_backing, btl_shm_dir and btl_shm_ring_size", err)
	}
	m.neighbours = make([]*neighbour, span)
	for i, rank := range host.Local {
		m.neighbours[rank-m.lowest] = &neighbour{
			ring: shmem.RingAt(m.segment.Bytes(rings[i]), capacity, span),
			card: cardAt(m.segment.Bytes(cards[i])), refused: -1,
		}
		n := m.neighbour(rank)
		n.ring.Alone, n.writer = len(host.Local) == 2, n.ring.Writer(host.Rank-m.lowest)
	}
	self := m.neighbour(host.Rank)
	if m.bell, err = newBell(&self.card.bell, host.Wake); err != nil {
		return nil, err
	}
	m.inbox = self.ring.Reader(func(writer int) { m.bell.ring(&m.neighbours[writer].card.bell) })
	m.openToPeers(self.card)
	return nil, nil
}

func (m *module) neighbour(rank int) *neighbour { return m.neighbours[rank-m.lowest] }

func (m *module) Reach(peer int) error {
	index, local := m.host.LocalIndex(peer)
	switch {
	case !local:
		return errors.New("the ranks are on different hosts")
	case peer == m.host.Rank:
		return errors.New("it does not reach the rank itself")
	case m.segment == nil:
		return m.unattached
	}
	return m.segment.Attached(index)
}

func (m *module) Limits() btl.Limits { return m.limits }

func (m *module) Send(peer int, h btl.Header, payload []byte) bool {
	if m.lender.pending.Load() {
		m.recall()
	}
	n := m.neighbour(peer)
	pushed, wake := n.writer.Push(shmem.Header(h), payload)
	if n.refused = -1; !pushed || wake {
		m.afterPush(n, pushed, len(payload))
	}
	return pushed
}

// afterPush wakes the reader of a frame that was pushed, or notes one that was not.
func (m *module) afterPush(n *neighbour, pushed bool, size int) {
	if pushed {
		m.bell.ring(&n.card.bell)
		return
	}
	if !n.listed {
		n.listed, m.refused = true, append(m.refused, n)
	}
	n.refused = max(n.refused, size)
}

// Poll delivers one frame at most. Looking for a second would cost the caller a
// cache miss before it could act on the first.
func (m *module) Poll() bool {
	if m.inbox == nil || !m.inbox.Ready() {
		if m.lender.pending.Load() {
			m.recall()
		}
		return false
	}
	writer, h, payload, filled := m.inbox.Peek()
	if filled < len(payload) || m.landing != nil {
		if moved := m.land(m.lowest+writer, btl.Header(h), payload, filled); filled < len(payload) {
			return moved
		}
		payload, m.landing, m.landed = m.landing, nil, 0
	}
	if writer&recallBit == 0 {
		m.host.Sink.Deliver(m.lowest+writer, btl.Header(h), payload)
	} else {
		m.cache.evict(cacheKey{m.lowest + writer&^recallBit, int(h.A)})
	}
	m.inbox.Release()
	return true
}

func (m *module) Expect(peer int, h btl.Header, buf []byte, polls int) (size int, ok bool) {
	return m.inbox.Expect(peer-m.lowest, shmem.Header(h), buf, polls)
}

// land copies out what there is of a payload that is still being written, if it has a place to go.
func (m *module) land(peer int, h btl.Header, payload []byte, filled int) (moved bool) {
	if m.landing == nil {
		m.landing = m.host.Sink.Landing(peer, h, len(payload))
	}
	if m.landing == nil || filled == m.landed {
		return false
	}
	m.landed += shmem.Copy(m.landing[m.landed:], payload[m.landed:filled])
	return true
}

func (m *module) Arm() (fd int, idle bool) {
	if m.inbox == nil {
		return -1, true
	}
	fd = m.bell.silence()
	m.recall()
	idle = m.inbox.Sleep()
	still := m.refused[:0]
	for _, n := range m.refused {
		if n.listed = n.refused >= 0; n.listed {
			still = append(still, n)
			idle = n.ring.AwaitRoom(m.host.Rank-m.lowest, n.refused) && idle
		}
	}
	m.refused = still
	return fd, idle
}

func (m *module) Close() error {
	var errs []error
	for _, n := range m.neighbours {
		if n != nil {
			errs = append(errs, n.memory.close())
		}
	}
	if m.cache != nil {
		m.unsubscribe()
		m.cache.close()
	}
	if m.token != nil {
		m.token.pinner.Unpin()
	}
	if m.bell != nil {
		errs = append(errs, m.bell.close())
	}
	if m.segment != nil {
		errs = append(errs, m.segment.Close())
	}
	*m = module{}
	return errors.Join(errs...)
}
