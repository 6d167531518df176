package memory

import "slices"

// granule is the size of the address range that one bucket of an index covers. It limits both how many
// mappings a bucket holds and how many buckets a mapping is in.
const granule = 256 << 10

// An index finds mappings by address, in a time that does not depend on their number.
type index map[uintptr][]*mapping

func (x index) add(m *mapping) {
	for g := m.Addr / granule; g*granule < m.Addr+m.Size; g++ {
		x[g] = append(x[g], m)
	}
}

func (x index) remove(m *mapping) {
	for g := m.Addr / granule; g*granule < m.Addr+m.Size; g++ {
		x[g] = slices.DeleteFunc(x[g], func(other *mapping) bool { return other == m })
		if len(x[g]) == 0 {
			delete(x, g)
		}
	}
}

// overlapping calls visit once for each mapping that overlaps the address range.
func (x index) overlapping(addr, size uintptr, visit func(*mapping)) {
	for g := addr / granule; g*granule < addr+size; g++ {
		for _, m := range x[g] {
			if addr < m.Addr+m.Size && m.Addr < addr+size && max(addr, m.Addr)/granule == g {
				visit(m)
			}
		}
	}
}

// containing returns the mapping that contains the whole address range and is not retired, or nil.
func (x index) containing(addr, size uintptr) *mapping {
	for _, m := range x[addr/granule] {
		if m.Addr <= addr && addr+size <= m.Addr+m.Size && !m.retired {
			return m
		}
	}
	return nil
}
