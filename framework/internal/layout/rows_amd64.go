//go:build !race && !purego

package layout

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// copyRows is copyRuns for runs that are too short to pay for setting up Go's copy, and too long to be one number.
// It reports whether it did the work.
func copyRows(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int) bool {
	const long = 2 << 10
	if !cpu.X86.HasAVX2 || size < cacheLine || size > long {
		return false
	}
	copyRowsAVX2(dst, dstStride, src, srcStride, size, count)
	return true
}

//go:noescape
func copyRowsAVX2(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int)
