package layout

import "unsafe"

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
		for i := range count {
			copy(dst[to+i*dstStride:][:size], src[from+i*srcStride:])
		}
	}
}

func copyEach[Run any](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	for i := range count {
		*(*Run)(unsafe.Add(dst, i*dstStride)) = *(*Run)(unsafe.Add(src, i*srcStride))
	}
}
