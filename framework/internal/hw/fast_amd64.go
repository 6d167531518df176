//go:build !race && !purego

package hw

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Publish stores a word after all earlier loads and stores. Unlike an atomic
// store, it lets later loads go first. A plain store does that on amd64, and
// the compiler keeps stores in order.
func Publish(word *atomic.Uint64, value uint64) { *(*uint64)(unsafe.Pointer(word)) = value }

// clearLowHalf is ordered as Publish is.
func clearLowHalf(word *atomic.Uint64) { *(*uint32)(unsafe.Pointer(word)) = 0 }

// Pause is for between two polls. Without it the processor runs many polls ahead,
// and has to throw them all away at the very moment that a message comes.
func Pause()

// Touch starts to fetch a cache line that is about to be read.
//
//go:noescape
func Touch(line *atomic.Uint64)

// Claim starts to fetch a cache line that is about to be written.
//
//go:noescape
func Claim(line *atomic.Uint64)

// ClaimAll is Claim for a run of lines.
//
//go:noescape
func ClaimAll(lines []byte)

//go:noescape
func moveString(dst, src *byte, n int)

func copyLong(dst, src []byte) int {
	if !cpu.X86.HasERMS {
		return copy(dst, src)
	}
	n := min(len(dst), len(src))
	moveString(unsafe.SliceData(dst), &src[0], n)
	return n
}
