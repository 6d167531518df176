package layout

import "unsafe"

// A Buffer is a layout in memory. Its zero value is empty.
type Buffer struct {
	span   []byte // It runs from the layout's lowest byte to its highest.
	layout Layout
}

// Bytes returns the buffer that is all of mem.
func Bytes(mem []byte) Buffer { return Buffer{mem, Contiguous(len(mem))} }

// In places the layout's origin at the start of mem. It returns false if the layout is invalid or does not fit.
func (l *Layout) In(mem []byte) (Buffer, bool) {
	if l.invalid || l.low < 0 || l.high > len(mem) {
		return Buffer{}, false
	}
	return Buffer{mem[l.low:l.high], *l}, true
}

// At places the layout's origin at an address in memory that is not Go's. The caller vouches that the runs are
// mapped. The gaps between them are never touched. With a nil origin the displacements are addresses.
func (l *Layout) At(origin unsafe.Pointer) Buffer {
	if l.size == 0 {
		return Buffer{}
	}
	return Buffer{unsafe.Slice((*byte)(unsafe.Add(origin, l.low)), l.high-l.low), *l}
}

// Size returns the length of the packed form.
func (b *Buffer) Size() int { return b.layout.size }

// Dense reports whether the packed form is Span itself.
func (b *Buffer) Dense() bool { return b.layout.Dense() }

// InRows reports whether the runs are known to fill a cache line each, so that packing is about as fast as copying.
func (b *Buffer) InRows() bool { return b.layout.list == nil && b.layout.loops[0].size >= cacheLine }

// Span returns the memory from the buffer's lowest byte to its highest.
func (b *Buffer) Span() []byte { return b.span }

// Pack fills dst with the bytes of the packed form that start at offset.
func (b *Buffer) Pack(dst []byte, offset int) {
	b.layout.walk(-b.layout.low, offset, len(dst), func(at, size, count, stride int) bool {
		if count == 1 {
			copy(dst, b.span[at:at+size])
		} else {
			copyRuns(dst, 0, size, b.span, at, stride, size, count)
		}
		dst = dst[size*count:]
		return true
	})
}

// Unpack puts in their places the bytes of the packed form that start at offset.
func (b *Buffer) Unpack(src []byte, offset int) {
	b.layout.walk(-b.layout.low, offset, len(src), func(at, size, count, stride int) bool {
		if count == 1 {
			copy(b.span[at:at+size], src)
		} else {
			copyRuns(b.span, at, stride, src, 0, size, size, count)
		}
		src = src[size*count:]
		return true
	})
}

// Packed returns the whole packed form. That is the buffer's own memory if it is dense, and otherwise a copy.
func (b *Buffer) Packed() []byte {
	if b.Dense() {
		return b.span
	}
	packed := make([]byte, b.Size())
	b.Pack(packed, 0)
	return packed
}

// Copy copies as much of src's packed form as dst holds, and returns how much that is. They must share no byte.
func Copy(dst, src *Buffer) int {
	size := min(dst.Size(), src.Size())
	switch {
	case dst.Dense():
		src.Pack(dst.span[:size], 0)
	case src.Dense():
		dst.Unpack(src.span[:size], 0)
	default:
		var scratch [4 << 10]byte
		for offset := 0; offset < size; offset += len(scratch) {
			piece := scratch[:min(len(scratch), size-offset)]
			src.Pack(piece, offset)
			dst.Unpack(piece, offset)
		}
	}
	return size
}
