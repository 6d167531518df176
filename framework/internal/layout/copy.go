package layout

import "unsafe"

const cacheLine = 64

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

// copyEach goes through the two halves side by side. Runs that lie far apart each miss the cache, and the misses of
// two series overlap more than those of one.
func copyEach[Run any](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	move := func(i int) { *(*Run)(unsafe.Add(dst, i*dstStride)) = *(*Run)(unsafe.Add(src, i*srcStride)) }
	half := count / 2
	if max(dstStride, -dstStride) < int(unsafe.Sizeof(*new(Run))) {
		half = 0 // Where runs overlap, the later one must win.
	}
	for i := range half {
		move(i)
		move(half + i)
	}
	for i := 2 * half; i < count; i++ {
		move(i)
	}
}
