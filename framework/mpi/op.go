package mpi

import (
	"math"
	"reflect"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/vector"
)

// Integer is the integer types.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Number is the integer and floating-point types.
type Number interface {
	Integer | ~float32 | ~float64
}

// applyVector combines the first elements with vector instructions, if it can, and returns how many it did.
func applyVector[T any](op vector.Op, dst, a, b []T) int {
	if len(dst)*codec.SizeOf[T]() < vector.Block {
		return 0
	}
	done := vector.Apply(op, reflect.TypeFor[T]().Kind(), codec.Bytes(dst), codec.Bytes(a), codec.Bytes(b))
	return done / codec.SizeOf[T]()
}

// canonicalizeNaN replaces the first element, which is a NaN, with the NaN that applyVector gives.
// Otherwise its bits would depend on where an algorithm cuts the data.
func canonicalizeNaN[T any](s []T) {
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Float32:
		codec.Elements[float32](codec.Bytes(s))[0] = float32(math.NaN())
	case reflect.Float64:
		codec.Elements[float64](codec.Bytes(s))[0] = math.NaN()
	default:
	}
}

// Sum is the Op of addition.
func Sum[T Number | ~complex64 | ~complex128](dst, a, b []T) {
	for i := applyVector(vector.Sum, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] + b[i]
		if dst[i] != dst[i] {
			canonicalizeNaN(dst[i:])
		}
	}
}

// Prod is the Op of multiplication.
func Prod[T Number | ~complex64 | ~complex128](dst, a, b []T) {
	for i := applyVector(vector.Prod, dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] * b[i]
		if dst[i] != dst[i] {
			canonicalizeNaN(dst[i:])
		}
	}
}

// Min is the Op of Go's min: NaN wins, and -0 is less than 0.
func Min[T Number](dst, a, b []T) {
	for i := applyVector(vector.Min, dst, a, b); i < len(dst); i++ {
		dst[i] = min(a[i], b[i])
		if dst[i] != dst[i] {
			canonicalizeNaN(dst[i:])
		}
	}
}

// Max is the Op of Go's max: NaN wins, and 0 is greater than -0.
func Max[T Number](dst, a, b []T) {
	for i := applyVector(vector.Max, dst, a, b); i < len(dst); i++ {
		dst[i] = max(a[i], b[i])
		if dst[i] != dst[i] {
			canonicalizeNaN(dst[i:])
		}
	}
}

// And is the Op of & on integers, and of && on booleans.
func And[T Integer | ~bool](dst, a, b []T) {
	d, x, y := codec.Bytes(dst), codec.Bytes(a), codec.Bytes(b)
	for i := applyVector(vector.And, d, x, y); i < len(d); i++ {
		d[i] = x[i] & y[i]
	}
}

// Or is the Op of | on integers, and of || on booleans.
func Or[T Integer | ~bool](dst, a, b []T) {
	d, x, y := codec.Bytes(dst), codec.Bytes(a), codec.Bytes(b)
	for i := applyVector(vector.Or, d, x, y); i < len(d); i++ {
		d[i] = x[i] | y[i]
	}
}

// Xor is the Op of ^ on integers, and of != on booleans.
func Xor[T Integer | ~bool](dst, a, b []T) {
	d, x, y := codec.Bytes(dst), codec.Bytes(a), codec.Bytes(b)
	for i := applyVector(vector.Xor, d, x, y); i < len(d); i++ {
		d[i] = x[i] ^ y[i]
	}
}

// Loc is a value and where it was found, such as a rank or a global index.
type Loc[T Number] struct {
	Value T
	Index int
}

// MinLoc is the Op that keeps the least value, and among equals the least index. NaN wins.
func MinLoc[T Number](dst, a, b []Loc[T]) {
	for i := range dst {
		dst[i] = pick(a[i], b[i], a[i].Value < b[i].Value, b[i].Value < a[i].Value)
	}
}

// MaxLoc is the Op that keeps the greatest value, and among equals the least index. NaN wins.
func MaxLoc[T Number](dst, a, b []Loc[T]) {
	for i := range dst {
		dst[i] = pick(a[i], b[i], a[i].Value > b[i].Value, b[i].Value > a[i].Value)
	}
}

// pick returns the operand that wins, given which does by value alone.
func pick[T Number](a, b Loc[T], aWins, bWins bool) Loc[T] {
	if aNaN, bNaN := a.Value != a.Value, b.Value != b.Value; aNaN != bNaN {
		aWins, bWins = aNaN, bNaN
	}
	if bWins || !aWins && b.Index < a.Index {
		return b
	}
	return a
}
