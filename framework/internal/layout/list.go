package layout

import "sort"

// A List builds an irregular layout, such as an indexed type or a struct, part by part. Its zero value is empty.
type List struct {
	entries   []entry
	low, high int
	invalid   bool
}

// An entry is one part of a list.
type entry struct {
	end    int     // The list's packed form has this many bytes up to the entry's end.
	at     int     // It is the displacement of a run, or of the layout's origin.
	layout *Layout // It is nil for a run.
}

// Concat returns the layout whose packed form is those of the parts, in order.
func Concat(parts ...Layout) Layout {
	var list List
	for _, part := range parts {
		list.Add(part)
	}
	return list.Layout()
}

// Add appends a part. Runs that adjoin become one, and parts that differ only by a shift share their memory.
func (s *List) Add(part Layout) {
	n := len(s.entries)
	size := s.start(n)
	s.invalid = s.invalid || part.invalid || size+part.size > limit
	if s.invalid || part.size == 0 {
		return
	}
	next, last := entry{end: size + part.size, at: part.first}, &entry{}
	if n == 0 {
		s.low, s.high = part.low, part.high
	} else {
		s.low, s.high, last = min(s.low, part.low), max(s.high, part.high), &s.entries[n-1]
	}
	part.first, part.low, part.high = 0, part.low-next.at, part.high-next.at
	switch {
	case part.Dense():
		if n > 0 && last.layout == nil && last.at+size-s.start(n-1) == next.at {
			last.end = next.end
			return
		}
	case last.layout != nil && *last.layout == part:
		next.layout = last.layout
	default:
		next.layout = new(part)
	}
	s.entries = append(s.entries, next)
}

// Layout returns the parts as one layout. Nothing may be added afterwards.
func (s *List) Layout() Layout {
	switch n := len(s.entries); {
	case s.invalid:
		return invalid
	case n == 0:
		return Layout{}
	case n > 1:
		return Layout{size: s.start(n), low: s.low, high: s.high, list: new(*s)}
	}
	only := s.entries[0]
	if only.layout == nil {
		return Contiguous(only.end).Shift(only.at)
	}
	return only.layout.Shift(only.at)
}

// start returns where entry i starts in the packed form.
func (s *List) start(i int) int {
	if i == 0 {
		return 0
	}
	return s.entries[i-1].end
}

// find returns the entry that holds a byte of the packed form.
func (s *List) find(offset int) int {
	if offset == 0 {
		return 0
	}
	return sort.Search(len(s.entries), func(i int) bool { return s.entries[i].end > offset })
}
