package value

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"
)

// A Survey lists the memory that some variables occupy or refer to. An encoding does not keep that.
// A Survey holds addresses, so the variables must be on the heap, as those behind an interface are.
type Survey struct {
	variables []surveyed
	regions   []region
}

// A surveyed is what a Survey knows of one variable as a whole.
type surveyed struct {
	cyclic     bool   // The variable has a cycle, so it has not been walked.
	references int    // It counts the references that have a target.
	targets    uint64 // It is a hash of where each of those references points.
}

// A span is a range of addresses.
type span struct{ start, end uintptr }

// A region is the target of a reference, or the memory of a variable itself.
type region struct {
	span
	path     uint64 // It is a hash of the fields, indexes and keys that lead here from the variable.
	variable int32
	root     bool // The region is the variable itself.
	slice    bool
	empty    bool // The slice is empty, and the region is the first element of its capacity.
}

// NewSurvey walks the variables that the pointers point to, and skips a nil one.
// The results of the Survey's methods are indexed as the pointers are.
func NewSurvey(names []string, pointers []any) *Survey {
	s := &Survey{variables: make([]surveyed, len(names))}
	for i, pointer := range pointers {
		if pointer == nil {
			continue
		}
		v := reflect.ValueOf(pointer)
		s.variables[i].cyclic = CheckDepth(v.Elem()) != nil
		if !s.variables[i].cyclic {
			w, path := surveyor{s, int32(i)}, xxh3.HashString(names[i])
			w.add(v, v.Type().Elem().Size(), region{path: path, root: true})
			w.walk(planOf(v.Type().Elem()), v.Elem(), path)
		}
	}
	return s
}

// A run is a group of regions that overlap, and the span that they cover together.
type run struct {
	span
	regions []region
}

// runs yields every region, grouped into runs, in order of address.
func (s *Survey) runs(yield func(run) bool) {
	slices.SortFunc(s.regions, func(a, b region) int { return cmp.Compare(a.start, b.start) })
	for rest := s.regions; len(rest) > 0; {
		covered, n := rest[0].span, 1
		for ; n < len(rest) && rest[n].start < covered.end; n++ {
			covered.end = max(covered.end, rest[n].end)
		}
		if !yield(run{covered, rest[:n]}) {
			return
		}
		rest = rest[n:]
	}
}

// Sharing returns for each variable a hash of which of its parts are the same memory as other parts,
// as when two pointers have one target or two slices overlap. It is 0 if the variable shares nothing.
func (s *Survey) Sharing() []uint64 {
	digests := make([]uint64, len(s.variables))
	for run := range s.runs {
		if len(run.regions) < 2 {
			continue
		}
		used := slices.DeleteFunc(slices.Clone(run.regions), func(r region) bool { return r.empty })
		if len(used) < 2 {
			continue
		}
		var sum uint64
		for _, r := range used {
			sum += mix(mix(r.path, uint64(r.start-used[0].start)), uint64(r.end-r.start))
		}
		for _, r := range used {
			digests[r.variable] += mix(sum, r.path)
		}
	}
	return digests
}

// SharesMemory reports whether any two parts of *p are the same memory.
func SharesMemory[T any](p *T) bool {
	plan := planOf(reflect.TypeFor[T]())
	if plan.leaf() || (plan.kind == reflect.Slice || plan.kind == reflect.Map) && plan.elem.leaf() {
		return false
	}
	return NewSurvey([]string{""}, []any{p}).Sharing()[0] != 0
}

func mix(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxh3.Hash(both[:])
}

// A surveyor adds the regions of one variable to a Survey.
type surveyor struct {
	*Survey
	variable int32
}

// add records r as the size bytes that v points to.
func (w surveyor) add(v reflect.Value, size uintptr, r region) {
	if size == 0 {
		return
	}
	r.span, r.variable = span{v.Pointer(), v.Pointer() + size}, w.variable
	if len(w.regions) == cap(w.regions) {
		w.regions = slices.Grow(w.regions, len(w.regions)) // Doubling copies less than append does.
	}
	w.regions = append(w.regions, r)
	if whole := &w.variables[w.variable]; !r.root {
		whole.references++
		whole.targets += mix(r.path, uint64(r.start))
	}
}

// leaf reports whether a type has no reference that a restore follows.
func (p *plan) leaf() bool { return p.flat || p.opaque() || p.kind == reflect.String }

func (w surveyor) walk(p *plan, v reflect.Value, path uint64) {
	switch {
	case p.leaf():
	case p.kind == reflect.Struct:
		for _, index := range p.embedded {
			if pointer, err := v.FieldByIndexErr(index); err == nil && !pointer.IsNil() {
				target := pointer.Type().Elem()
				w.add(pointer, target.Size(), region{path: mix(path, xxh3.HashString(target.Name()))})
			}
		}
		for i := range p.fields {
			if f := &p.fields[i]; !f.leaf() && f.of(v).IsValid() {
				w.walk(f.plan, f.of(v), mix(path, xxh3.Hash(f.key)))
			}
		}
	case p.kind == reflect.Array:
		w.walkElements(p, v, path)
	case v.IsNil():
	case p.kind == reflect.Pointer:
		w.add(v, p.elem.Size(), region{path: path})
		w.walk(p.elem, v.Elem(), mix(path, 0))
	case p.kind == reflect.Slice && v.Cap() > 0:
		w.add(v, uintptr(max(v.Len(), 1))*p.elem.Size(), region{path: path, slice: true, empty: v.Len() == 0})
		w.walkElements(p, v, path)
	case p.kind == reflect.Map:
		w.add(v, 1, region{path: path})
		if p.elem.leaf() {
			return
		}
		var encoded writer
		for key, elem := range entries(p, v) {
			encoded.out = encoded.out[:0]
			encoded.write(p.key, key)
			w.walk(p.elem, elem, mix(path, xxh3.Hash(encoded.out)))
		}
	}
}

func (w surveyor) walkElements(p *plan, v reflect.Value, path uint64) {
	for i := 0; i < v.Len() && !p.elem.leaf(); i++ {
		w.walk(p.elem, v.Index(i), mix(path, uint64(i)))
	}
}
