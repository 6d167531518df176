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
	sorted [][]byte // They do not overlap.
}

// address is stable, because attached memory is never on a stack.
func address(mem []byte) int { return int(uintptr(unsafe.Pointer(unsafe.SliceData(mem)))) }

// search returns the index of the first region that starts at or after an address, and whether it starts just there.
func (r *regions) search(at int) (int, bool) {
	return slices.BinarySearchFunc(r.sorted, at, func(mem []byte, at int) int { return cmp.Compare(address(mem), at) })
}

// find returns the memory at an address, or nil unless one region has all of it.
func (r *regions) find(at, size int) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, exact := r.search(at)
	if !exact {
		i--
	}
	if i < 0 || size < 0 || size > len(r.sorted[i])-(at-address(r.sorted[i])) {
		return nil
	}
	return r.sorted[i][at-address(r.sorted[i]):][:size]
}

// Attach adds memory to this member of a dynamic window.
func (w *Window) Attach(mem []byte) error {
	r, at := w.target.regions, address(mem)
	r.mu.Lock()
	defer r.mu.Unlock()
	i, exact := r.search(at)
	if exact || i > 0 && address(r.sorted[i-1])+len(r.sorted[i-1]) > at ||
		i < len(r.sorted) && at+len(mem) > address(r.sorted[i]) {
		return errors.New("the memory overlaps some that is attached already")
	}
	r.sorted = slices.Insert(r.sorted, i, mem)
	return nil
}

// Detach removes the memory that was attached at an address.
func (w *Window) Detach(at int) error {
	r := w.target.regions
	r.mu.Lock()
	defer r.mu.Unlock()
	i, exact := r.search(at)
	if !exact {
		return errors.New("no memory is attached at that address")
	}
	r.sorted = slices.Delete(r.sorted, i, i+1)
	return nil
}
