package testjob

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/framework/coll"
)

// A Mesh is a group of ranks that talk through memory, for testing a component
// with no other. Every send waits for its receiver, as an algorithm must allow for.
type Mesh struct {
	mu      sync.Mutex
	inboxes [][]message
	changed []chan struct{}
}

// A message waits in an inbox, and taken is closed when it has been received.
type message struct {
	from, call int
	data       []byte
	taken      chan struct{}
}

// NewMesh returns a mesh of n ranks.
func NewMesh(n int) *Mesh {
	m := &Mesh{inboxes: make([][]message, n)}
	for range n {
		m.changed = append(m.changed, make(chan struct{}, 1))
	}
	return m
}

// A Member is one rank of a Mesh. It is a coll.Comm, and so a shmem.Group.
type Member struct {
	mesh *Mesh
	rank int
	Call int // It numbers the collective call. A message matches only in the call that sent it.
}

// Member returns one rank's side of the mesh.
func (m *Mesh) Member(rank int) *Member { return &Member{mesh: m, rank: rank} }

func (m *Member) Rank() int          { return m.rank }
func (m *Member) Size() int          { return len(m.mesh.inboxes) }
func (*Member) OneHost() bool        { return true }
func (*Member) Transport(int) string { return "shm" }

// post puts a copy of data in dest's inbox, and returns a channel that is closed when dest has taken it.
func (m *Member) post(data []byte, dest int) chan struct{} {
	msg := message{m.rank, m.Call, slices.Clone(data), make(chan struct{})}
	m.mesh.mu.Lock()
	defer m.mesh.mu.Unlock()
	m.mesh.inboxes[dest] = append(m.mesh.inboxes[dest], msg)
	select {
	case m.mesh.changed[dest] <- struct{}{}:
	default:
	}
	return msg.taken
}

// take waits for the earliest message of this call from source.
func (m *Member) take(ctx context.Context, source int) ([]byte, error) {
	for {
		m.mesh.mu.Lock()
		inbox := m.mesh.inboxes[m.rank]
		i := slices.IndexFunc(inbox, func(msg message) bool {
			return msg.call == m.Call && (source == coll.AnySource || source == msg.from)
		})
		if i >= 0 {
			msg := inbox[i]
			m.mesh.inboxes[m.rank] = slices.Delete(inbox, i, i+1)
			m.mesh.mu.Unlock()
			close(msg.taken)
			return msg.data, nil
		}
		m.mesh.mu.Unlock()
		if err := await(ctx, m.mesh.changed[m.rank]); err != nil {
			return nil, err
		}
	}
}

func await(ctx context.Context, c chan struct{}) error {
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Member) Send(ctx context.Context, buf []byte, dest int) error {
	return await(ctx, m.post(buf, dest))
}

func (m *Member) Recv(ctx context.Context, buf []byte, source int) error {
	data, err := m.take(ctx, source)
	if err == nil && len(data) != len(buf) {
		return fmt.Errorf("rank %d sent %d bytes where %d were expected", source, len(data), len(buf))
	}
	copy(buf, data)
	return err
}

func (m *Member) Exchange(ctx context.Context, send []byte, dest int, recv []byte, source int) error {
	taken := m.post(send, dest)
	if err := m.Recv(ctx, recv, source); err != nil {
		return err
	}
	return await(ctx, taken)
}

// Meet needs no shared words, since the members have the mesh.
func (m *Member) Meet(ctx context.Context, _ []*atomic.Uint64, _ uint64) error {
	_, err := m.Allgather(ctx, nil)
	return err
}

func (m *Member) Allgather(ctx context.Context, mine []byte) (all [][]byte, err error) {
	all = make([][]byte, m.Size())
	for dest := range all {
		m.post(mine, dest)
	}
	for source := 0; source < len(all) && err == nil; source++ {
		all[source], err = m.take(ctx, source)
	}
	return all, err
}
