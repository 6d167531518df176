package mpi

import "github.com/mca/mca/checkpoint/codec"

// Integer is the integer types.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Number is the integer and floating-point types.
type Number interface {
	Integer | ~float32 | ~float64
}

// Sum is the Op of addition.
func Sum[T Number | ~complex64 | ~complex128](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

// Prod is the Op of multiplication.
func Prod[T Number | ~complex64 | ~complex128](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

// Min is the Op of Go's min: NaN wins, and -0 is less than 0.
func Min[T Number](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = min(a[i], b[i])
	}
}

// Max is the Op of Go's max: NaN wins, and 0 is greater than -0.
func Max[T Number](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = max(a[i], b[i])
	}
}

// And is the Op of & on integers, and of && on booleans.
func And[T Integer | ~bool](dst, a, b []T) {
	d, x, y := operandBytes(dst, a, b)
	for i := range d {
		d[i] = x[i] & y[i]
	}
}

// Or is the Op of | on integers, and of || on booleans.
func Or[T Integer | ~bool](dst, a, b []T) {
	d, x, y := operandBytes(dst, a, b)
	for i := range d {
		d[i] = x[i] | y[i]
	}
}

// Xor is the Op of ^ on integers, and of != on booleans.
func Xor[T Integer | ~bool](dst, a, b []T) {
	d, x, y := operandBytes(dst, a, b)
	for i := range d {
		d[i] = x[i] ^ y[i]
	}
}

func operandBytes[T any](dst, a, b []T) (d, x, y []byte) {
	return codec.Bytes(dst), codec.Bytes(a[:len(dst)]), codec.Bytes(b[:len(dst)])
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

func pick[T Number](a, b Loc[T], aWins, bWins bool) Loc[T] {
	if aNaN, bNaN := a.Value != a.Value, b.Value != b.Value; aNaN != bNaN {
		aWins, bWins = aNaN, bNaN
	}
	if bWins || !aWins && b.Index < a.Index {
		return b
	}
	return a
}
