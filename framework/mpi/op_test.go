package mpi_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/vector"
	"github.com/mca/mca/framework/mpi"
)

// operands returns random bits, among which every pair of the special values occurs.
func operands[T any](special ...T) (a, b []T) {
	a, b = make([]T, 1003), make([]T, 1003)
	random := rand.NewChaCha8([32]byte{})
	must(random.Read(codec.Bytes(a)))
	must(random.Read(codec.Bytes(b)))
	for i := range len(special) * len(special) {
		a[i], b[i] = special[i/len(special)], special[i%len(special)]
	}
	return a, b
}

// sameBits checks that an operator gives the same bits on a whole slice, where it uses vector instructions, as on
// one element at a time, where it uses plain Go.
func sameBits[T any](t *testing.T, special []T, ops ...mpi.Op[T]) {
	a, b := operands(special...)
	for number, op := range ops {
		want := make([]T, len(a))
		for i := range want {
			op(want[i:i+1], a[i:], b[i:])
		}
		apart, onA, onB := make([]T, len(a)), slices.Clone(a), slices.Clone(b)
		op(apart, a, b)
		op(onA, onA, b)
		op(onB[:1], a, onB)
		op(onB[1:], a[1:], onB[1:]) // These operands are unaligned.
		for _, got := range [][]T{apart, onA, onB} {
			if !bytes.Equal(codec.Bytes(got), codec.Bytes(want)) {
				t.Errorf("operator %d on %T gives other bits with vectors", number, a)
			}
		}
	}
}

func integers[T mpi.Integer](t *testing.T) {
	top := T(1) << (8*codec.SizeOf[T]() - 1)
	sameBits(t, []T{0, 1, ^T(0), top, top - 1}, mpi.Sum, mpi.Prod, mpi.Min, mpi.Max, mpi.And, mpi.Or, mpi.Xor)
}

func floats[T ~float32 | ~float64](t *testing.T) {
	inf, nan := T(math.Inf(1)), T(math.NaN())
	sameBits(t, []T{0, T(math.Copysign(0, -1)), 1, inf, -inf, nan, -nan, math.SmallestNonzeroFloat32},
		mpi.Sum, mpi.Prod, mpi.Min, mpi.Max)
}

func TestVectorsGiveTheBitsOfPlainGo(t *testing.T) {
	block := make([]byte, vector.Block)
	hasVectors := cpu.X86.HasAVX2 || runtime.GOARCH == "arm64"
	if hasVectors && vector.Apply(vector.Sum, reflect.Float64, block, block, block) == 0 {
		t.Fatal("vector instructions are not in use")
	}
	type celsius float64
	for _, test := range []func(*testing.T){
		integers[int8], integers[int16], integers[int32], integers[int64], integers[int],
		integers[uint8], integers[uint16], integers[uint32], integers[uint64], integers[uint], integers[uintptr],
		floats[float32], floats[float64], floats[celsius],
	} {
		test(t)
	}
}
