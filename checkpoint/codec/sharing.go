package codec

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"
)

// A Sharing says which parts of some variables are the same memory, as when two pointers have one
// target or two slices overlap. An encoding does not keep that. It holds addresses, so the variables
// must be on the heap, as those behind an interface are.
type Sharing struct {
	// Digests has a hash for each variable of which parts it shares, and with what. It is 0 for none.
	Digests []uint64
	runs    []run // They are in order of address.
	cyclic  []bool
	trusted []bool
	spared  map[target]bool
}

// A region is the memory behind a pointer, a slice or a map, or that of a variable itself.
type region struct {
	start, end uintptr
	path       uint64 // It is a hash of the way from the variable to here.
	variable   int32
	root       bool
	slice      bool
	empty      bool // It is the first element of an empty slice's capacity.
}

// A run is a stretch of regions that overlap.
type run struct {
	start, end uintptr
	regions    []region
	taken      bool // Something is restored into it.
}

// FindSharing surveys the variables that the pointers point to. It skips a nil one.
func FindSharing(names []string, pointers []any) *Sharing {
	s := &Sharing{Digests: make([]uint64, len(names)), cyclic: make([]bool, len(names))}
	for i, pointer := range pointers {
		s.cyclic[i] = pointer != nil && checkDepth(reflect.ValueOf(pointer).Elem()) != nil
	}
	survey := func(found func(region)) {
		for i, pointer := range pointers {
			if v := reflect.ValueOf(pointer); pointer != nil && !s.cyclic[i] {
				w, path := surveyor{found, int32(i)}, xxh3.HashString(names[i])
				w.add(v, v.Type().Elem().Size(), region{path: path, root: true})
				w.walk(planOf(v.Type().Elem()), v.Elem(), path)
			}
		}
	}
	count := 0
	survey(func(region) { count++ })
	regions := make([]region, 0, count)
	survey(func(r region) { regions = append(regions, r) })

	slices.SortFunc(regions, func(a, b region) int { return cmp.Compare(a.start, b.start) })
	s.runs = make([]run, 0, count)
	for len(regions) > 0 {
		next, n := run{start: regions[0].start, end: regions[0].end}, 1
		for ; n < len(regions) && regions[n].start < next.end; n++ {
			next.end = max(next.end, regions[n].end)
		}
		next.regions, regions = regions[:n], regions[n:]
		s.runs = append(s.runs, next)
		s.digest(next.regions)
	}
	return s
}

// SharesMemory reports whether any two parts of *p are the same memory.
func SharesMemory[T any](p *T) bool {
	plan := planOf(reflect.TypeFor[T]())
	if plan.leaf() || (plan.kind == reflect.Slice || plan.kind == reflect.Map) && plan.elem.leaf() {
		return false
	}
	return FindSharing([]string{""}, []any{p}).Digests[0] != 0
}

func (s *Sharing) digest(overlapping []region) {
	var sum uint64
	var used []region
	if len(overlapping) > 1 {
		used = slices.DeleteFunc(slices.Clone(overlapping), func(r region) bool { return r.empty })
	}
	if len(used) < 2 {
		return
	}
	for _, r := range used {
		sum += mix(mix(r.path, uint64(r.start-used[0].start)), uint64(r.end-r.start))
	}
	for _, r := range used {
		s.Digests[r.variable] += mix(sum, r.path)
	}
}

func mix(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxh3.Hash(both[:])
}

type surveyor struct {
	found    func(region)
	variable int32
}

// add completes r as the size bytes that v points to.
func (w surveyor) add(v reflect.Value, size uintptr, r region) {
	if size > 0 {
		r.start, r.end, r.variable = v.Pointer(), v.Pointer()+size, w.variable
		w.found(r)
	}
}

// leaf reports whether a type has no pointer, slice or map that a restore follows.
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

// Trust prepares for a restore. It names the variables that shared the same parts when they were
// saved. Their shared memory is written once for each of its users, with the same values each time.
func (s *Sharing) Trust(trusted []bool) {
	s.trusted = trusted
	for i := range s.runs {
		run := &s.runs[i]
		run.taken = slices.ContainsFunc(run.regions, func(r region) bool {
			return r.root || trusted[r.variable] && !r.empty
		})
	}
}

// reuse reports whether a variable may be restored into memory at start, where it has size bytes and
// needs wanted. Memory that is shared now, and was not when it was saved, serves only one of its users.
func (s *Sharing) reuse(variable int, start, size, wanted uintptr) bool {
	i := sort.Search(len(s.runs), func(i int) bool { return s.runs[i].end > start })
	switch {
	case wanted == 0:
		return true
	case s.cyclic[variable] || s.spared[target{variable, start}]:
		return false
	case i == len(s.runs) || s.runs[i].start > start: // This restore has just allocated it.
		return wanted == size
	}
	run := &s.runs[i]
	switch {
	case wanted > size:
		return len(run.regions) == 1 && (i+1 == len(s.runs) || s.runs[i+1].start >= start+wanted)
	case len(run.regions) == 1 || s.trusted[variable]:
		return true
	case run.taken || start != run.start || start+size != run.end:
		return false
	}
	run.taken = true
	return true
}
