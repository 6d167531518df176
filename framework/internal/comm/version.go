package comm

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/framework/internal/rte"
)

// A communicator's members must use the same rte.CollVersion for each call. A new one starts with the version that
// was the newest when its context ID was made, so the ID carries that version's low bits. They would be ambiguous
// only if the coll modules changed 16 times while one communicator was being made.
const versionShift, versionMask = 21, 15

// A versioning is a communicator's version of the coll modules, and the changes that lie ahead of it.
type versioning struct {
	version *rte.CollVersion // collState.busy guards it.
	last    atomic.Uint64    // It is the count of the last collective that has this version, or MaxUint64 for all.

	changing sync.Mutex
	changes  []versionChange
}

// A versionChange gives a version to the collectives that come after a count.
type versionChange struct {
	after   uint64
	version *rte.CollVersion
}

// versionOf returns the version that a context ID carries.
func (p *process) versionOf(contextID uint64) *rte.CollVersion {
	for _, v := range slices.Backward(p.rt.CollVersions()) {
		if uint64(v.Number)&versionMask == contextID>>versionShift&versionMask {
			return v
		}
	}
	return p.rt.NewestColl()
}

// setVersion gives all later collectives a version.
func (v *versioning) setVersion(version *rte.CollVersion) {
	v.changing.Lock()
	defer v.changing.Unlock()
	v.version, v.changes = version, nil
	v.last.Store(math.MaxUint64)
}

// ChangeVersion moves communicators to the newest version, each after the count of collectives that its context ID
// has in the map. The engine is frozen, and all their members do the same.
func (p *process) ChangeVersion(after map[uint64]uint64) {
	versions := p.rt.CollVersions()
	for _, c := range p.comms.all() {
		if count, ok := after[c.contextID]; ok && len(versions) > 1 {
			c.coll.planChange(versionChange{count, versions[len(versions)-1]})
		}
	}
}

func (v *versioning) planChange(change versionChange) {
	v.changing.Lock()
	defer v.changing.Unlock()
	planned := v.version
	if len(v.changes) > 0 {
		planned = v.changes[len(v.changes)-1].version
	}
	if planned != change.version {
		v.changes = append(v.changes, change)
		v.last.Store(v.changes[0].after)
	}
}

// applyChanges is called by the first collective that comes after a change.
func (s *collState) applyChanges() {
	if err := s.closeBindings(); err != nil {
		s.rt.Settings().Log.Warn("could not release a communicator", "error", err)
	}
	s.scheduler = nil
	s.changing.Lock()
	defer s.changing.Unlock()
	s.last.Store(math.MaxUint64)
	for len(s.changes) > 0 && s.changes[0].after < s.count.Load() {
		s.version, s.changes = s.changes[0].version, s.changes[1:]
	}
	if len(s.changes) > 0 {
		s.last.Store(s.changes[0].after)
	}
}

// Transport is what the coll modules see in place of Comm.Transport.
func (s *collState) Transport(rank int) string { return s.transportIn(s.version, rank) }

func (c *Comm) transportIn(version *rte.CollVersion, rank int) string {
	if rank < 0 || rank >= c.size {
		return ""
	}
	return version.Transport(c.WorldRank(rank))
}

// Begun returns the size of each open communicator of a frozen rank, and a count that none of its collectives has
// passed. Both are by context ID.
func (p *process) Begun() (sizes map[uint64]int, counts map[uint64]uint64) {
	sizes, counts = map[uint64]int{}, map[uint64]uint64{}
	for _, c := range p.comms.all() {
		if c.failure.Load() != &errClosed {
			// A call that has just found the engine unpaused may be about to count itself.
			sizes[c.contextID], counts[c.contextID] = c.size, c.coll.count.Load()+1
		}
	}
	return sizes, counts
}
