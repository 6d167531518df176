package window

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"unsafe"
)

// regions are the memory of a dynamic window. Only their own rank knows them, so it is the one that checks an access,
// and a write outside them fails the writer's next Flush.
type regions struct {
	mu     sync.Mutex
	sorted []region // They do not overlap.
}

type region struct {
	offset int
	mem    []byte
}

func (r region) end() int { return r.offset + len(r.mem) }

// search returns how many regions start at or before an offset.
func (r *regions) search(offset int) int {
	i, _ := slices.BinarySearchFunc(r.sorted, offset, func(r region, offset int) int {
		return cmp.Or(cmp.Compare(r.offset, offset), -1)
	})
	return i
}

// find returns the memory at an offset, or nil unless all of it is attached. It may span regions that adjoin, which is
// safe because their memory then adjoins too.
func (r *regions) find(offset, size int) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.search(offset) - 1
	if i < 0 || size < 0 || offset >= r.sorted[i].end() {
		return nil
	}
	for last := i; size > r.sorted[last].end()-offset; last++ {
		if last+1 == len(r.sorted) || r.sorted[last+1].offset != r.sorted[last].end() {
			return nil
		}
	}
	return unsafe.Slice(&r.sorted[i].mem[offset-r.sorted[i].offset], size)
}

// Attach adds memory to this member of a dynamic window. All offsets must lie as far apart as their memory does.
func (w *Window) Attach(offset int, mem []byte) error {
	r, added := w.target.regions, region{offset, mem}
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.search(offset)
	if i > 0 && r.sorted[i-1].end() > offset || i < len(r.sorted) && added.end() > r.sorted[i].offset {
		return errors.New("the memory overlaps some that is attached already")
	}
	r.sorted = slices.Insert(r.sorted, i, added)
	return nil
}

// Detach removes the memory that was attached at an offset.
func (w *Window) Detach(offset int) error {
	r := w.target.regions
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.search(offset) - 1
	if i < 0 || r.sorted[i].offset != offset {
		return errors.New("no memory is attached at that address")
	}
	r.sorted = slices.Delete(r.sorted, i, i+1)
	return nil
}
