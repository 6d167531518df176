// Package reduction holds what the coll components share: scratch memory, and
// combining local operands in the framework's one tree.
package reduction

import (
	"math/bits"

	"github.com/mca/mca/framework/coll"
)

// maxKept is the size of the largest buffer that is kept from one call to the next.
const maxKept = 16 << 20

// Scratch holds numbered buffers, which are reused and are aligned for any element.
type Scratch struct{ buffers [][]byte }

// Get returns buffer i with the given size. Its contents are arbitrary.
func (s *Scratch) Get(i, size int) []byte {
	if size > maxKept {
		return make([]byte, size)
	}
	for len(s.buffers) <= i {
		s.buffers = append(s.buffers, nil)
	}
	if cap(s.buffers[i]) < size {
		s.buffers[i] = make([]byte, (size+63)&^63)
	}
	return s.buffers[i][:size]
}

// A Folder combines operands that are all in this process's memory.
type Folder struct {
	scratch  Scratch
	operands [][]byte
}

// Add appends the next rank's operand.
func (f *Folder) Add(operand []byte) { f.operands = append(f.operands, operand) }

// Fold combines the operands added so far into dst, which may be one of them, and forgets them.
func (f *Folder) Fold(op coll.Op, dst []byte) {
	if len(f.operands) == 1 {
		copy(dst, f.operands[0])
	} else {
		f.combine(op, dst, f.operands, 0)
	}
	clear(f.operands)
	f.operands = f.operands[:0]
}

func (f *Folder) combine(op coll.Op, dst []byte, operands [][]byte, depth int) {
	p := 1 << (bits.Len(uint(len(operands)-1)) - 1)
	op.Apply(dst, f.value(op, operands[:p], depth), f.value(op, operands[p:], depth+1))
}

// value returns the reduction of operands, in the scratch buffer numbered depth if there are several.
func (f *Folder) value(op coll.Op, operands [][]byte, depth int) []byte {
	if len(operands) == 1 {
		return operands[0]
	}
	dst := f.scratch.Get(depth, len(operands[0]))
	f.combine(op, dst, operands, depth)
	return dst
}

// Share returns the bounds of part i when size bytes are cut into n parts of whole elements.
func Share(size, elem, i, n int) (start, end int) {
	count := size / elem
	return count * i / n * elem, count * (i + 1) / n * elem
}
