package layout

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// random returns a layout and its model: the displacement of each byte of the packed form.
func random(r *rand.Rand, depth int) (l Layout, model []int) {
	switch kind := r.IntN(6); {
	case depth == 0:
		size := []int{0, 1, 2, 3, 4, 8, 8, 16, 21}[r.IntN(9)]
		for at := range size {
			model = append(model, at)
		}
		return Contiguous(size), model
	case kind == 0:
		var list List
		for range r.IntN(4) {
			part, inner := random(r, depth-1)
			for range 1 + r.IntN(2) {
				by := r.IntN(40) - 20
				if len(model) > 0 && len(inner) > 0 && r.IntN(2) == 0 {
					by = model[len(model)-1] + 1 - inner[0]
				}
				list.Add(part.Shift(by))
				model = append(model, shifted(inner, by)...)
			}
		}
		return list.Layout(), model
	case kind == 1:
		l, model = random(r, depth-1)
		by := r.IntN(200) - 100
		return l.Shift(by), shifted(model, by)
	}
	l, inner := random(r, depth-1)
	count, stride := 1+r.IntN(6), r.IntN(200)-80
	if r.IntN(3) == 0 { // These strides let loops merge.
		outer := l.loops[max(l.depth-1, 0)]
		stride = []int{l.size, outer.count * outer.stride}[r.IntN(2)]
	}
	for i := range count {
		model = append(model, shifted(inner, i*stride)...)
	}
	return l.Repeat(count, stride), model
}

func shifted(model []int, by int) (moved []int) {
	for _, at := range model {
		moved = append(moved, at+by)
	}
	return moved
}

func TestLayoutsAgreeWithTheirModel(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	r := rand.New(source)
	noise := func(size int) []byte {
		b := make([]byte, size)
		_, _ = source.Read(b)
		return b
	}
	for round := range 1500 {
		l, model := random(r, round%7)
		if l.Size() != len(model) {
			t.Fatalf("round %d: size %d, want %d", round, l.Size(), len(model))
		}
		if len(model) == 0 {
			continue
		}
		low, high := l.Bounds()
		if low != slices.Min(model) || high != slices.Max(model)+1 {
			t.Fatalf("round %d: bounds %d and %d for %v", round, low, high, model)
		}
		offset := r.IntN(len(model))
		model = model[offset:][:r.IntN(len(model)-offset+1)]
		var walked []int
		for at, length := range l.Runs(offset, len(model)) {
			for i := range length {
				walked = append(walked, at+i)
			}
		}
		if !slices.Equal(walked, model) {
			t.Fatalf("round %d: runs cover %v, want %v", round, walked, model)
		}

		l, model = l.Shift(3-low), shifted(model, 3-low)
		mem := noise(high - low + 6)
		if _, ok := l.In(mem[:len(mem)-4]); ok {
			t.Fatalf("round %d: it fits in too little memory", round)
		}
		b, _ := l.In(mem)
		packed, fresh, want := make([]byte, len(model)), noise(len(model)), slices.Clone(mem)
		b.Pack(packed, offset)
		for i, at := range model {
			if packed[i] != mem[at] {
				t.Fatalf("round %d: packed byte %d is wrong", round, i)
			}
			want[at] = fresh[i]
		}
		b.Unpack(fresh, offset)
		if !bytes.Equal(mem, want) {
			t.Fatalf("round %d: unpacking wrote the wrong bytes", round)
		}
	}
}

// The sizes cross each limit at which copyRuns changes its method.
func TestCopyMovesRowsOfEverySizeAndNothingElse(t *testing.T) {
	sizes := []int{2047, 2048, 2049}
	for size := range 200 {
		sizes = append(sizes, size+1)
	}
	for _, size := range sizes {
		for _, stride := range []int{size + 3, -size - 3, size / 2, 0, conflictStride, -conflictStride} {
			checkRows(t, size, 2, stride)
			checkRows(t, size, 5, stride)
		}
	}
}

func checkRows(t *testing.T, size, count, stride int) {
	first := 1 + max(-stride, 0)*(count-1)
	mem, packed := make([]byte, first+max(stride, 0)*(count-1)+size+1), make([]byte, size*count)
	want, repacked := slices.Clone(mem), slices.Clone(packed)
	for i := range packed {
		packed[i] = byte(1 + i%251)
		want[first+i/size*stride+i%size] = packed[i]
	}
	for i := range repacked {
		repacked[i] = want[first+i/size*stride+i%size]
	}
	l := Contiguous(size).Repeat(count, stride).Shift(first)
	b, _ := l.In(mem)
	b.Unpack(packed, 0)
	if !slices.Equal(mem, want) || !slices.Equal(b.Packed(), repacked) {
		t.Fatalf("%d rows of %d bytes, %d apart, were not copied exactly", count, size, stride)
	}
}

func TestOverflowsAndNegativeCountsAreInvalid(t *testing.T) {
	word := Contiguous(8)
	for i, l := range []Layout{
		Contiguous(-1), word.Repeat(-1, 8), word.Repeat(math.MaxInt, 0), word.Repeat(3, math.MinInt),
		word.Repeat(1<<31, 16).Repeat(1<<31, 0), word.Shift(math.MaxInt), word.Shift(limit),
		Concat(word, Contiguous(-1)).Repeat(0, 0), Concat(Contiguous(limit), word),
		Subarray(word, 8, []int{1 << 40, 1 << 40}, []int{0, 0}, []int{1, 1}),
	} {
		if _, fits := l.In(make([]byte, 64)); l.Valid() || fits {
			t.Errorf("layout %d is valid", i)
		}
	}
}

func TestCopyRunsBackwardsFromAnAddress(t *testing.T) {
	from, to := make([]byte, 10_000), make([]byte, 20_000)
	for i := range from {
		from[i] = byte(i % 251)
	}
	backwards, spread := Contiguous(1).Repeat(len(from), -1), Contiguous(1).Repeat(len(from), 2)
	src := backwards.At(unsafe.Pointer(&from[len(from)-1]))
	dst, _ := spread.In(to)
	if n := Copy(&dst, &src); n != len(from) {
		t.Fatalf("copied %d bytes", n)
	}
	for i, b := range from {
		if at := 2 * (len(from) - 1 - i); to[at] != b || to[at+1] != 0 {
			t.Fatalf("byte %d is misplaced", i)
		}
	}
}

func TestABlockOfAnArrayAllocatesNothing(t *testing.T) {
	mem, packed := make([]byte, 8*6*6*6*6), make([]byte, 8*2*2*2*2)
	if n := testing.AllocsPerRun(10, func() {
		l := Subarray(Contiguous(8), 8, []int{6, 6, 6, 6}, []int{1, 2, 3, 4}, []int{2, 2, 2, 2})
		b, _ := l.In(mem)
		b.Pack(packed, 0)
		b.Unpack(packed, 0)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
