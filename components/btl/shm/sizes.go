package shm

import (
	"cmp"
	"fmt"
	"math/bits"
	"os"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/params"
)

const (
	// By default a host's rings take ringBudget together, unless that would leave each less than leastRing.
	ringBudget = 16 << 20
	leastRing  = 256 << 10
)

// cacheBytes returns the size of a level of data cache, or usual if the system does not say.
// All ranks read the same processor's, so they agree.
func cacheBytes(index, usual int) int {
	kibibytes := usual >> 10
	text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu0/cache/index%d/size", index))
	_, _ = fmt.Sscanf(string(text), "%dK", &kibibytes)
	return kibibytes << 10
}

// ringCapacity is by default that of the second-level cache. A line has then left the reader's
// cache by the time that it is written again, which can double the speed of a copy.
func ringCapacity(set *params.Set, ranks int) int {
	size := ringSize.Get(set)
	if size == 0 {
		size = max(min(cacheBytes(2, 1<<20), ringBudget>>bits.Len(uint(ranks-1))), leastRing)
	}
	return 1 << bits.Len(uint(max(size, 16<<10)-1))
}

// limitsOf leaves it to measurement whether a message that outgrows the first-level cache is copied once or twice.
func limitsOf(set *params.Set, capacity int) btl.Limits {
	l := btl.Limits{Eager: min(eagerLimit.Get(set), capacity/4), MinPiece: capacity / 4, MaxPiece: capacity / 4}
	if copyMode.Get(set) == modeAuto {
		l.CopyAbove = max(cmp.Or(ringLimit.Get(set), cacheBytes(0, 32<<10)), 1<<10)
		l.Compare = ringLimit.Get(set) == 0
	}
	return l
}
