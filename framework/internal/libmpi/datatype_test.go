//go:build unix

package libmpi

import (
	"math"
	"slices"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/mca/mca/checkpoint/codec"
)

// held copies values to memory that is not Go's, as the program's is not.
func held[T any](t interface{ Cleanup(func()) }, values []T) Pointer {
	data := codec.Bytes(values)
	memory, err := syscall.Mmap(-1, 0, len(data)+1, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		panic(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	copy(memory, data)
	return addressOf(memory)
}

func typeOf(h Handle, err error) *Datatype {
	if err != nil {
		panic(err)
	}
	return datatypes.find(h)
}

func places(t *Datatype) (all []int) {
	for at, length := range t.layout.Runs(0, t.size) {
		for i := range length {
			all = append(all, at+i)
		}
	}
	return all
}

func TestDarrayGivesEachElementToItsOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 3).Draw(t, "dimensions")
		draw := func(name string, most int) []int { return rapid.SliceOfN(rapid.IntRange(1, most), n, n).Draw(t, name) }
		shape, block, grid := draw("shape", 9), draw("block", 4), draw("grid", 3)
		cells, size := 1, 1
		for d := range n {
			cells, size = cells*shape[d], size*grid[d]
		}
		rank := rapid.IntRange(0, size-1).Draw(t, "rank")
		var want []int
		for cell := range cells {
			owner, weight, rest := 0, 1, cell
			for d := n - 1; d >= 0; d-- {
				owner, weight, rest = owner+rest%shape[d]/block[d]%grid[d]*weight, weight*grid[d], rest/shape[d]
			}
			if owner == rank {
				want = append(want, cell)
			}
		}
		array := func(values []int) Ints { return NewInts(held(t, values), true) }
		got := typeOf(TypeCreateDarray(size, rank, n, array(shape), array(slices.Repeat([]int{distributeCyclic}, n)),
			array(block), array(grid), orderC, predefinedType("MPI_BYTE")))
		if !slices.Equal(places(got), want) || got.lb != 0 || got.extent != cells {
			t.Fatalf("got %v in [%d, %d), want %v in [0, %d)", places(got), got.lb, got.ub, want, cells)
		}
	})
}

func TestDatatypeThatOverflowsIsAnError(t *testing.T) {
	double := predefinedType("MPI_DOUBLE")
	wide := typeOf(TypeCreateResized(double, 0, 1<<50))
	for name, create := range map[string]func() (Handle, error){
		"count":  func() (Handle, error) { return TypeContiguous(1<<61, double) },
		"stride": func() (Handle, error) { return TypeVector(2, 1, 1<<14, wide) },
		"extent": func() (Handle, error) { return TypeCreateResized(double, math.MaxInt, math.MaxInt) },
		"bound":  func() (Handle, error) { return TypeCreateResized(double, math.MinInt, 0) },
		"index": func() (Handle, error) {
			return TypeCreateIndexedBlock(1, 1, NewInts(held(t, []int{1 << 14}), true), wide)
		},
	} {
		if _, err := create(); classOf(err) != errArg {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestViewRunsTileTheFiletype(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(name string, least int) int { return rapid.IntRange(least, 9).Draw(t, name) }
		length, bytes := number("length", 1), predefinedType("MPI_BYTE")
		vector := typeOf(TypeVector(number("count", 1), length, length+number("gap", 0), bytes))
		v := view{number("displacement", 0), bytes, typeOf(TypeCreateResized(vector, 0, vector.extent+number("tail", 0)))}
		start, size, tile := 7*number("start", 0), 7*number("size", 0), places(v.filetype)
		i := start
		for at, length := range v.runs(start, size) {
			for place := at; place < at+length; place, i = place+1, i+1 {
				if want := v.displacement + i/len(tile)*v.filetype.extent + tile[i%len(tile)]; place != want {
					t.Fatalf("byte %d of the view is at %d, not %d", i, place, want)
				}
			}
		}
		if i != start+size {
			t.Fatalf("got %d bytes, not %d", i-start, size)
		}
	})
}
