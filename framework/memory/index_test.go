package memory

import (
	"math/rand/v2"
	"testing"
)

func TestIndexAgreesWithAScanAndStaysSparse(t *testing.T) {
	const page = 4096
	random, x := rand.New(rand.NewPCG(1, 2)), index{}
	var all []*mapping
	end := uintptr(page)
	for range 5000 {
		m := &mapping{Region: Region{Addr: end, Size: page << (random.UintN(9) * random.UintN(2))}}
		all, end = append(all, m), end+m.Size
		x.add(m)
	}
	for _, bucket := range x {
		if len(bucket) > granule/page {
			t.Fatalf("a look-up visits %d mappings", len(bucket))
		}
	}
	for range 200 {
		addr, size := uintptr(random.Uint64N(uint64(end))), uintptr(1+random.UintN(page<<random.UintN(10)))
		visits := map[*mapping]int{}
		x.overlapping(addr, size, func(m *mapping) { visits[m]++ })
		var container *mapping
		for _, m := range all {
			if overlaps := addr < m.Addr+m.Size && m.Addr < addr+size; overlaps != (visits[m] > 0) || visits[m] > 1 {
				t.Fatalf("%d bytes at %d visit %+v %d times", size, addr, m.Region, visits[m])
			}
			if m.Addr <= addr && addr+size <= m.Addr+m.Size {
				container = m
			}
		}
		if x.containing(addr, size) != container {
			t.Fatalf("%d bytes at %d are not found in %+v", size, addr, container)
		}
	}
	for _, m := range all {
		x.remove(m)
	}
	if len(x) > 0 {
		t.Errorf("%d buckets are left", len(x))
	}
}
