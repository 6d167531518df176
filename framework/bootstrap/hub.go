package bootstrap

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Hub is one job's key-value store and fence, held in memory. Ranks in the same process use it
// directly, and a launcher serves it to other ranks over a connection.
type Hub struct {
	job    string
	secret Secret
	hosts  []string // It is indexed by rank.

	mu        sync.Mutex
	values    map[hubKey][]byte
	arrived   int           // It counts the ranks that have reached the current fence.
	fenceDone chan struct{} // It is closed when the current fence is complete.
}

type hubKey struct {
	rank int
	key  string
}

// NewJobID returns a random name for a job.
func NewJobID() string {
	var id [4]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// NewHub returns the hub of a new job in which rank i runs on hosts[i].
func NewHub(hosts []string) *Hub {
	return &Hub{
		job: NewJobID(), secret: NewSecret(), hosts: slices.Clone(hosts),
		values: map[hubKey][]byte{}, fenceDone: make(chan struct{}),
	}
}

// Identity returns a rank's place in the job.
func (h *Hub) Identity(rank int) Identity {
	id := Identity{Job: h.job, Rank: rank, Size: len(h.hosts), Secret: h.secret}
	for other, host := range h.hosts {
		if host == h.hosts[rank] {
			id.Local = append(id.Local, other)
		}
	}
	return id
}

// Module returns a rank's side of the hub. Its Abort does nothing: ending the
// job is up to the hub's owner.
func (h *Hub) Module(rank int) Module { return hubModule{h, rank} }

type hubModule struct {
	*Hub
	rank int
}

func (m hubModule) Join(context.Context) (Identity, error) { return m.Identity(m.rank), nil }
func (hubModule) Abort(Failure) error                      { return nil }
func (hubModule) Close() error                             { return nil }

func (m hubModule) Put(_ context.Context, key string, value []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[hubKey{m.rank, key}] = slices.Clone(value)
	// Only the last two keys of a series, such as "oob.1" and "oob.2", are kept.
	dot := strings.LastIndexByte(key, '.') + 1
	if n, err := strconv.Atoi(key[dot:]); dot > 0 && err == nil {
		delete(m.values, hubKey{m.rank, key[:dot] + strconv.Itoa(n-2)})
	}
	return nil
}

func (m hubModule) Get(_ context.Context, rank int, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.values[hubKey{rank, key}]
	if !ok {
		return nil, ErrNotFound
	}
	return slices.Clone(value), nil
}

func (m hubModule) Fence(ctx context.Context) error {
	m.mu.Lock()
	fenceDone := m.fenceDone
	m.arrived++
	if m.arrived == len(m.hosts) {
		close(fenceDone)
		m.arrived, m.fenceDone = 0, make(chan struct{})
	}
	m.mu.Unlock()
	select {
	case <-fenceDone:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
