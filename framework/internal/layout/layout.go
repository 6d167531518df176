// Package layout describes data that is scattered in memory, and packs and unpacks it.
//
// A Layout is a sequence of runs of bytes, each at a displacement from an origin. The runs may come in any
// order, and may lie before the origin. Their bytes, end to end, are the packed form, which is what travels.
// Views and MPI's derived datatypes are both made from four operations:
//
//	Contiguous(8)                               a double
//	Contiguous(8).Repeat(rows, 8*columns)       the first column of a matrix
//	column.Shift(8*j)                           its column j
//	Concat(Contiguous(4), double.Shift(8))      a struct of an int and a double
//
// A Buffer is a layout that has been placed in memory, and is known to fit there.
package layout

import (
	"math"
	"math/bits"
)

// A Layout is immutable, and its zero value is empty. It is a nest of loops around one body, which is a run or
// a list. The loops are held inline, so that describing part of an array allocates nothing.
type Layout struct {
	size      int
	low, high int // All bytes lie at these displacements or between them, high excluded.
	first     int // The first body lies at this displacement.
	list      *List
	depth     int
	loops     [3]loop // The innermost comes first.
	invalid   bool
}

// A loop repeats what is inside it, which packs into size bytes.
type loop struct{ count, stride, size int }

// limit bounds sizes and displacements, so that adding a few of them cannot overflow.
const limit = math.MaxInt / 8

var invalid = Layout{invalid: true}

// Contiguous returns one run of size bytes at the origin.
func Contiguous(size int) Layout {
	return Layout{size: size, high: size}.checked()
}

// Repeat returns count copies of l, each stride bytes after the one before. The stride may be zero or negative.
func (l Layout) Repeat(count, stride int) Layout {
	switch {
	case l.invalid || count < 0:
		return invalid
	case count == 0 || l.size == 0:
		return Layout{}
	case count == 1:
		return l
	case !productFits(count, l.size) || !productFits(count-1, stride):
		return invalid
	}
	switch outer := &l.loops[max(l.depth-1, 0)]; {
	case l.Dense() && stride == l.size:
	case l.depth > 0 && stride == outer.count*outer.stride:
		outer.count *= count
	default:
		if l.depth == len(l.loops) {
			l = l.nested()
		}
		l.loops[l.depth] = loop{count, stride, l.size}
		l.depth++
	}
	span := (count - 1) * stride
	l.size, l.low, l.high = l.size*count, l.low+min(span, 0), l.high+max(span, 0)
	return l.checked()
}

// nested returns l as a list of one entry, which has room for more loops.
func (l Layout) nested() Layout {
	list := &List{entries: []entry{{end: l.size, layout: new(l)}}}
	return Layout{size: l.size, low: l.low, high: l.high, list: list}
}

// Shift returns l moved by a displacement, which may be negative.
func (l Layout) Shift(displacement int) Layout {
	switch {
	case l.size == 0:
		return l
	case displacement < -limit || displacement > limit:
		return invalid
	}
	l.first, l.low, l.high = l.first+displacement, l.low+displacement, l.high+displacement
	return l.checked()
}

// Subarray returns a block of a row-major array, whose elements have the layout elem and lie extent bytes apart.
// The three slices have one entry for each dimension.
func Subarray(elem Layout, extent int, shape, start, size []int) Layout {
	for d := len(shape) - 1; d >= 0; d-- {
		if !productFits(shape[d], extent) || !productFits(start[d], extent) {
			return invalid
		}
		elem = elem.Repeat(size[d], extent).Shift(start[d] * extent)
		extent *= shape[d]
	}
	return elem
}

func (l Layout) checked() Layout {
	if l.size < 0 || l.size > limit || l.low < -limit || l.high > limit {
		return invalid
	}
	return l
}

func productFits(a, b int) bool {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	return high == 0 && low <= limit
}

// Valid reports whether the layout was made without a negative count or an overflow. One that was not is empty,
// and spoils every layout that is made from it.
func (l *Layout) Valid() bool { return !l.invalid }

// Size returns the length of the packed form.
func (l *Layout) Size() int { return l.size }

// Bounds returns the displacement of the lowest byte, and of the byte after the highest. Both are 0 if l is empty.
func (l *Layout) Bounds() (low, high int) { return l.low, l.high }

// Dense reports whether the layout is one run at most, and so needs no packing.
func (l *Layout) Dense() bool { return l.depth == 0 && l.list == nil }
