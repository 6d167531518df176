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
	// By default a host's rings take at most ringBudget together, but each gets at least minRingSize.
	ringBudget  = 16 << 20
	minRingSize = 256 << 10
)

// cacheBytes returns the size of the cache with the given sysfs index, or fallback if the system does
// not say. All ranks ask about the same processor, so they agree.
func cacheBytes(index, fallback int) int {
	kibibytes := fallback >> 10
	text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu0/cache/index%d/size", index))
	_, _ = fmt.Sscanf(string(text), "%dK", &kibibytes)
	return kibibytes << 10
}

// ringCapacity returns the size of each ring's data area, which by default is that of the second-level
// cache. A cache line has then left the reader's cache before it is written again, which can double
// the speed of a copy.
func ringCapacity(set *params.Set, ranks int) int {
	size := ringSize.Get(set)
	if size == 0 {
		size = max(min(cacheBytes(2, 1<<20), ringBudget>>bits.Len(uint(ranks-1))), minRingSize)
	}
	return 1 << bits.Len(uint(max(size, 16<<10)-1))
}

// limitsOf returns the btl's limits. By default, measurement decides whether a message larger than the
// first-level cache is copied directly or through the ring.
func limitsOf(set *params.Set, capacity int) btl.Limits {
	l := btl.Limits{Eager: min(eagerLimit.Get(set), capacity/4), MinPiece: capacity / 4, MaxPiece: capacity / 4}
	if copyMode.Get(set) == modeAuto {
		l.CopyAbove = max(cmp.Or(ringLimit.Get(set), cacheBytes(0, 32<<10)), 1<<10)
		l.Compare = ringLimit.Get(set) == 0
	}
	return l
}
