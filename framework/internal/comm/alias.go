package comm

import (
	"slices"
	"unsafe"
)

// SameStart reports whether two buffers start at one address.
func SameStart(a, b []byte) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

// Overlap reports whether two buffers share memory. It only compares addresses, of buffers that are on the heap
// and so do not move.
func Overlap(a, b []byte) bool {
	start := func(s []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }
	return len(a) > 0 && len(b) > 0 && start(a) < start(b)+uintptr(len(b)) && start(b) < start(a)+uintptr(len(a))
}

// Unalias copies the send buffer if receiving would overwrite it.
func (c *Call) Unalias() {
	if Overlap(c.Send, c.Recv) {
		c.Send = slices.Clone(c.Send)
	}
}
