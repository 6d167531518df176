package layout

import "iter"

// A visitor is given count runs of size bytes, stride apart, from a displacement on. It returns false to stop.
// Taking runs by the row keeps the cost of the walk out of the innermost loop.
type visitor func(at, size, count, stride int) bool

// walk visits the runs that make up size bytes of the packed form, from offset on.
func (l *Layout) walk(origin, offset, size int, visit visitor) bool {
	if offset < 0 || size < 0 || size > l.size-offset {
		panic("layout: the range lies outside the packed form")
	}
	return size == 0 || l.walkLoops(l.depth, origin+l.first, offset, size, visit)
}

// walkLoops is walk for the innermost depth loops, whose first body lies at a displacement.
func (l *Layout) walkLoops(depth, at, offset, size int, visit visitor) bool {
	switch {
	case depth > 0:
	case l.list != nil:
		return l.list.walk(at, offset, size, visit)
	default:
		return visit(at+offset, size, 1, 0)
	}
	loop := &l.loops[depth-1]
	if offset > 0 {
		at, offset = at+offset/loop.size*loop.stride, offset%loop.size
	}
	for ; size > 0; offset = 0 {
		var more bool
		count, part := 1, min(size, loop.size-offset)
		if depth == 1 && l.list == nil && part == loop.size {
			count = size / part
			more = visit(at, part, count, loop.stride)
		} else {
			more = l.walkLoops(depth-1, at, offset, part, visit)
		}
		if !more {
			return false
		}
		at, size = at+count*loop.stride, size-count*part
	}
	return true
}

func (s *List) walk(origin, offset, size int, visit visitor) bool {
	i := s.find(offset)
	for start := s.start(i); size > 0; i++ {
		var more bool
		e := &s.entries[i]
		part := min(size, e.end-offset)
		if e.layout == nil {
			more = visit(origin+e.at+offset-start, part, 1, 0)
		} else {
			more = e.layout.walk(origin+e.at, offset-start, part, visit)
		}
		if !more {
			return false
		}
		start, offset, size = e.end, e.end, size-part
	}
	return true
}

// Runs yields the displacement and length of each run that makes up size bytes of the packed form, from offset
// on. Successive runs may adjoin.
func (l *Layout) Runs(offset, size int) iter.Seq2[int, int] {
	return func(yield func(at, length int) bool) {
		l.walk(0, offset, size, func(at, size, count, stride int) bool {
			for i := range count {
				if !yield(at+i*stride, size) {
					return false
				}
			}
			return true
		})
	}
}
