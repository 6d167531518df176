package mpi

import (
	"reflect"
	"testing"
)

// codeFor returns an operator's code if a target would know that too.
func codeFor[T any](op Op[T]) uint16 {
	if b := builtinsOf(reflect.TypeFor[T]()); b.lookup(op.code()) == nil {
		return 0
	}
	return op.code()
}

func TestBuiltinsAreKnown(t *testing.T) {
	type celsius float32
	got := []uint16{
		codeFor[float64](Sum), codeFor[complex64](Prod), codeFor[celsius](Min), codeFor[uint8](Max), codeFor[bool](And),
		codeFor[int](Or), codeFor[uintptr](Xor), codeFor[Loc[celsius]](MinLoc), codeFor[Loc[int16]](MaxLoc),
		codeFor(func(dst, a, b []int) { Sum(dst, a, a) }), codeFor(func(dst, a, b []int) { Sum(dst, a, b) }),
	}
	if want := []uint16{1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 0}; !reflect.DeepEqual(got, want) {
		t.Errorf("got the codes %v, want %v", got, want)
	}
}
