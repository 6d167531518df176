package layout

import "unsafe"

const cacheLine = 64

// Runs that are a multiple of conflictStride apart share at most eight of the first-level cache's 64 sets.
const conflictStride = 8 * cacheLine

// copyRuns copies count runs of size bytes. On each side the first is at an index, and the others a stride apart.
// The first and last runs are checked against the slices, so those between them need no check.
func copyRuns(dst []byte, to, dstStride int, src []byte, from, srcStride, size, count int) {
	_, _ = dst[to+size-1], dst[to+(count-1)*dstStride:][size-1]
	_, _ = src[from+size-1], src[from+(count-1)*srcStride:][size-1]
	d, s := unsafe.Pointer(&dst[to]), unsafe.Pointer(&src[from])
	// A call to copy would cost more than moving one number.
	switch size {
	case 1:
		copyEach[[1]byte](d, dstStride, s, srcStride, count)
	case 2:
		copyEach[[2]byte](d, dstStride, s, srcStride, count)
	case 4:
		copyEach[[4]byte](d, dstStride, s, srcStride, count)
	case 8:
		copyEach[[8]byte](d, dstStride, s, srcStride, count)
	case 16:
		copyEach[[16]byte](d, dstStride, s, srcStride, count)
	default:
		if copyRows(d, dstStride, s, srcStride, size, count) {
			return
		}
		for i := range count {
			copy(dst[to+i*dstStride:][:size], src[from+i*srcStride:])
		}
	}
}

// copyEach is copyRuns for runs that are as long as their type.
func copyEach[Run any](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	move := func(to, from int) { *(*Run)(unsafe.Add(dst, to)) = *(*Run)(unsafe.Add(src, from)) }
	to, from := 0, 0
	if dstStride%conflictStride == 0 {
		// A processor fetches the lines of all its pending stores, and in so few sets they would evict each other
		// before they were written. Repeating each store leaves fewer lines pending. The repeats are written out,
		// since an inner loop would cancel the gain.
		for ; count > 0; to, from, count = to+dstStride, from+srcStride, count-1 {
			move(to, from)
			move(to, from)
			move(to, from)
		}
		return
	}
	// Runs that lie far apart each miss the cache. The fewer instructions between them, the more misses overlap.
	for ; count >= 4; to, from, count = to+4*dstStride, from+4*srcStride, count-4 {
		move(to, from)
		move(to+dstStride, from+srcStride)
		move(to+2*dstStride, from+2*srcStride)
		move(to+3*dstStride, from+3*srcStride)
	}
	for ; count > 0; to, from, count = to+dstStride, from+srcStride, count-1 {
		move(to, from)
	}
}
