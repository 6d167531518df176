//go:build !race && !purego

package layout

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// copyRows is copyRuns for runs that fill a cache line, but are too short to pay for setting up Go's copy.
// It reports whether it did the work.
func copyRows(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int) bool {
	const long = 2 << 10 // From here on Go uses string moves.
	if !cpu.X86.HasAVX2 || size < cacheLine || size > long {
		return false
	}
	copyRowsAVX2(dst, dstStride, src, srcStride, size, count)
	return true
}

// copyRowsAVX2 needs at least one run, of at least 64 bytes. The caller has checked the bounds, and the source and
// the destination share no byte.
//
//go:noescape
func copyRowsAVX2(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int)
