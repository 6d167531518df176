package shm

import (
	"container/list"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/framework/shmem"
)

// The registration cache has two sides. A rank that exposes a buffer of its
// memory.Space is its lender; a peer maps the buffer's file once, and from then
// on copies without the kernel. A file is known by a serial number that is never
// reused, so a stale entry can waste memory but never be hit. When the buffer is
// released, the lender tells the peers to unmap it.

// A loan is the part of a btl.Remote after the address.
type loan struct {
	serial, fd int
	inode      uint64
	offset     int
}

const fdBits = 24

func (l loan) remote(address uint64) btl.Remote {
	return btl.Remote{address, uint64(l.serial)<<fdBits | uint64(l.fd), l.inode, uint64(l.offset)}
}

func loanOf(r btl.Remote) loan {
	return loan{int(r[1] >> fdBits), int(r[1] & (1<<fdBits - 1)), r[2], int(r[3])}
}

// A lender is a memory.Subscriber, so it is called from any goroutine.
type lender struct {
	wake    func()
	pending atomic.Bool // recalls is not empty

	mu      sync.Mutex
	lent    map[uintptr]*lending // by the mapping's address
	recalls []cacheKey           // each with the peer to tell
}

type lending struct {
	serial int
	peers  []int
}

func (l *lender) lend(f memory.File, peer int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := l.lent[f.Region.Addr]
	if entry == nil || entry.serial != f.Serial {
		entry = &lending{serial: f.Serial}
		l.lent[f.Region.Addr] = entry
	}
	if !slices.Contains(entry.peers, peer) {
		entry.peers = append(entry.peers, peer)
	}
}

func (*lender) Mapped(memory.Region) {}

func (l *lender) Released(r memory.Region) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry := l.lent[r.Addr]; entry != nil {
		for _, peer := range entry.peers {
			l.recalls = append(l.recalls, cacheKey{peer, entry.serial})
		}
		delete(l.lent, r.Addr)
		l.pending.Store(true)
		l.wake()
	}
}

// recallBit, in the writer of a ring's message, marks one that is shm's own.
const recallBit = 1 << 23

// recall tells peers of releases, as far as their rings have room.
func (m *module) recall() {
	l := m.lender
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recalls = slices.DeleteFunc(l.recalls, func(k cacheKey) bool {
		n := m.neighbour(k.peer)
		pushed, wake := n.ring.Push((m.host.Rank-m.lowest)|recallBit, shmem.Header{A: uint64(k.serial)}, nil)
		if !pushed || wake {
			m.afterPush(n, pushed, 0)
		}
		return pushed
	})
	l.pending.Store(len(l.recalls) > 0)
}

type cacheKey struct{ peer, serial int }

// A cache holds this rank's mappings of its peers' buffers.
type cache struct {
	limit   int
	entries map[cacheKey]cached
	recent  list.List // of cacheKeys, the most recently used first

	hits, misses, evictions uint64
}

type cached struct {
	mem []byte // nil if the file could not be mapped
	use *list.Element
}

// get returns the whole of a lent file, or nil.
func (c *cache) get(peer, pid int, l loan) []byte {
	key := cacheKey{peer, l.serial}
	if l.serial == 0 || c.limit == 0 {
		return nil
	}
	if entry, ok := c.entries[key]; ok {
		if c.recent.MoveToFront(entry.use); entry.mem != nil {
			c.hits++
		}
		return entry.mem
	}
	c.misses++
	if len(c.entries) == c.limit {
		oldest, _ := c.recent.Back().Value.(cacheKey)
		c.evict(oldest)
	}
	c.entries[key] = cached{mapLent(pid, l), c.recent.PushFront(key)}
	return c.entries[key].mem
}

// peek is get for a file that get has just been asked for.
func (c *cache) peek(peer int, l loan) []byte { return c.entries[cacheKey{peer, l.serial}].mem }

func (c *cache) evict(key cacheKey) {
	if entry, ok := c.entries[key]; ok {
		unmapLent(entry.mem)
		c.recent.Remove(entry.use)
		delete(c.entries, key)
		c.evictions++
	}
}

func (c *cache) close() {
	for key := range c.entries {
		c.evict(key)
	}
}

func (m *module) Counters() map[string]uint64 {
	return map[string]uint64{"cache_hits": m.cache.hits, "cache_misses": m.cache.misses, "cache_evictions": m.cache.evictions}
}
