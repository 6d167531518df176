package libmpi

import (
	"math"

	"github.com/mca/mca/framework/internal/layout"
)

// A typemap says where a datatype's bytes lie, and where it begins and ends when it is repeated.
type typemap struct {
	layout layout.Layout
	lb, ub int
	// A bound that MPI_LB or MPI_UB has set is marked. It outweighs those of any data that it is combined with.
	lbMarked, ubMarked bool
	// The standard marks the bounds of a resized datatype too. MPICH does not, and a program that was built for it
	// may count on a struct that spans all its members.
	isResized bool
	align     int // It is the strictest alignment among the elements.
}

// tooFar is an offset that no layout accepts, and that a few additions do not overflow.
const tooFar = math.MaxInt / 4

// times returns n*size, or tooFar if that is too large.
func times(n, size int) int {
	if math.Abs(float64(n)*float64(size)) >= tooFar {
		return tooFar
	}
	return n * size
}

func (m typemap) empty() bool {
	return m.layout.Size() == 0 && !m.lbMarked && !m.ubMarked && !m.isResized
}

// repeat returns count copies, each stride bytes after the one before.
func (m typemap) repeat(count, stride int) typemap {
	if count == 0 || m.empty() {
		return typemap{layout: m.layout.Repeat(count, 0)} // A layout that is not valid stays so.
	}
	span := times(count-1, stride)
	m.layout, m.lb, m.ub = m.layout.Repeat(count, stride), m.lb+min(span, 0), m.ub+max(span, 0)
	return m
}

// block returns count copies that follow one another.
func (m typemap) block(count int) typemap { return m.repeat(count, m.ub-m.lb) }

func (m typemap) shift(displacement int) typemap {
	m.layout, m.lb, m.ub = m.layout.Shift(displacement), m.lb+displacement, m.ub+displacement
	return m
}

func (m typemap) resized(lb, extent int) typemap {
	m.lb, m.ub, m.lbMarked, m.ubMarked, m.isResized = lb, lb+extent, false, false, true
	return m
}

// padded rounds the extent up as C rounds the size of a struct.
func (m typemap) padded() typemap {
	if !m.ubMarked && !m.isResized && m.align > 1 {
		m.ub += (m.lb - m.ub) & (m.align - 1)
	}
	return m
}

// A union puts typemaps together, in order.
type union struct {
	list   layout.List
	bounds typemap
	begun  bool
}

func (u *union) add(m typemap) {
	u.list.Add(m.layout)
	if m.empty() {
		return
	}
	b := &u.bounds
	if !u.begun || m.lbMarked && !b.lbMarked || m.lbMarked == b.lbMarked && m.lb < b.lb {
		b.lb, b.lbMarked = m.lb, m.lbMarked
	}
	if !u.begun || m.ubMarked && !b.ubMarked || m.ubMarked == b.ubMarked && m.ub > b.ub {
		b.ub, b.ubMarked = m.ub, m.ubMarked
	}
	b.isResized = m.isResized && (b.isResized || !u.begun)
	b.align, u.begun = max(b.align, m.align), true
}

func (u *union) result() typemap {
	m := u.bounds
	m.layout = u.list.Layout()
	return m
}
