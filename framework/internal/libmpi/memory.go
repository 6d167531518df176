package libmpi

import (
	"math"
	"unsafe"
)

// This file has all the arithmetic on the program's memory. That memory is not Go's, so the collector neither
// moves nor frees it. Only addressOf goes the other way.

// A Pointer is an address in the program. It is an integer, because MPI gives meanings to addresses such as 1,
// which the collector would take for damage.
type Pointer uintptr

// At returns the program's variable at an address.
func At[T any](p Pointer) *T { return (*T)(unsafe.Add(nil, p)) }

// addressOf is for passing memory to C. If the memory is Go's, it must be on the heap and be kept alive.
func addressOf(memory []byte) Pointer { return Pointer(unsafe.Pointer(unsafe.SliceData(memory))) }

func (p Pointer) add(offset int) Pointer { return p + Pointer(offset) }

func (p Pointer) bytes(n int) []byte {
	if n == 0 {
		return nil
	}
	return unsafe.Slice(At[byte](p), n)
}

// Text returns a copy of the C string at the address.
func (p Pointer) Text() string {
	n := 0
	for *At[byte](p.add(n)) != 0 {
		n++
	}
	return string(p.bytes(n))
}

// SetText stores a C string at the address.
func (p Pointer) SetText(text string) { copy(p.bytes(len(text)+1), text+"\x00") }

// NullArgument returns the error of a pointer that must not be null.
func NullArgument(name string) error { return errorf(errArg, "%s is a null pointer", name) }

// An Out is one of the program's integers, of either width.
type Out struct {
	at   Pointer
	wide bool
}

// NewOut returns the integer at an address, which has 64 bits if it is wide.
func NewOut(at Pointer, wide bool) Out { return Out{at, wide} }

func (o Out) get() int {
	if o.wide {
		return int(*At[int64](o.at))
	}
	return int(*At[int32](o.at))
}

// Set stores a value, or MPI_UNDEFINED if that does not fit.
func (o Out) Set(value int) {
	switch {
	case o.wide:
		*At[int64](o.at) = int64(value)
	case value < math.MinInt32 || value > math.MaxInt32:
		*At[int32](o.at) = undefined
	default:
		*At[int32](o.at) = int32(value)
	}
}

// SetBool stores a flag.
func (o Out) SetBool(flag bool) {
	if flag {
		o.Set(1)
	} else {
		o.Set(0)
	}
}

// An Array is one of the program's arrays, whose length another argument gives.
type Array[T any] Pointer

func checkArray(name string, at Pointer, n int) error {
	switch {
	case n < 0:
		return errorf(errCount, "the length of %s is %d, which is negative", name, n)
	case n > 0 && at < firstAddress:
		return NullArgument(name)
	}
	return nil
}

// slice returns the first n elements where they lie. The name is for errors.
func (a Array[T]) slice(name string, n int) ([]T, error) {
	if err := checkArray(name, Pointer(a), n); err != nil || n == 0 {
		return nil, err
	}
	return unsafe.Slice(At[T](Pointer(a)), n), nil
}

// Ints is an Array of integers of either width.
type Ints Out

// NewInts returns the integers at an address, which have 64 bits if they are wide.
func NewInts(at Pointer, wide bool) Ints { return Ints{at, wide} }

// index returns one element of an array that has been checked.
func (a Ints) index(i int) Out {
	if a.wide {
		return Out{a.at.add(8 * i), true}
	}
	return Out{a.at.add(4 * i), false}
}

// load returns a copy of the first n elements. The name is for errors.
func (a Ints) load(name string, n int) ([]int, error) {
	if err := checkArray(name, a.at, n); err != nil {
		return nil, err
	}
	values := make([]int, n)
	for i := range values {
		values[i] = a.index(i).get()
	}
	return values, nil
}

// store sets the first elements. The name is for errors.
func (a Ints) store(name string, values []int) error {
	if err := checkArray(name, a.at, len(values)); err != nil {
		return err
	}
	for i, value := range values {
		a.index(i).Set(value)
	}
	return nil
}
