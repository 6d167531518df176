// Package codec owns how Go values become bytes, in snapshots and in messages. It is the runtime's
// own: programs call package mpi instead.
//
// A flat type, one with no pointers in it, is sent and saved as its own memory. Any other is deterministic
// CBOR. Marshal and Unmarshal carry a program's values, which must come back bit for bit. Encode and Decode
// are the plain CBOR library, and carry mca's own messages.
package codec

import (
	"reflect"
	"unsafe"

	"github.com/mca/mca/checkpoint/internal/value"
)

// Marshal returns a program's value as CBOR, from which Unmarshal makes the same value, bit for
// bit. Where it could not, warning says why. Equal values give equal bytes. T must pass [Check].
func Marshal[T any](p *T) (data []byte, warning string, err error) {
	data, warning, err = value.Marshal(p)
	if err == nil && warning == "" && value.SharesMemory(p) {
		warning = "pointers or slices that share memory arrive apart; link them by index"
	}
	return data, warning, err
}

// Unmarshal returns the value that Marshal made data of. T may differ from the type that was
// encoded: fields are matched by name, and numbers are converted. warning says what that lost.
func Unmarshal[T any](data []byte) (v T, warning string, err error) { return value.Unmarshal[T](data) }

// Encode returns *p as CBOR. Equal values give equal bytes. See [Check] for the types that it suits.
func Encode[T any](p *T) ([]byte, error) {
	if err := value.CheckDepth(reflect.ValueOf(p).Elem()); err != nil {
		return nil, err
	}
	return value.Encoder.Marshal(p)
}

// Decode returns the value that Encode made data of. It starts from the zero
// value, so nothing stale survives in maps or omitted fields.
func Decode[T any](data []byte) (T, error) {
	var v T
	err := value.Decoder.Unmarshal(data, &v)
	return v, err
}

// Check names the part of t that Marshal and Unmarshal would lose, if there is one. A value in an
// interface comes back as plain maps, slices and numbers, which passes only if loose is set.
func Check(t reflect.Type, loose bool) error { return value.Check(t, loose) }

// Layout describes t by its structure alone, so that renaming a type or moving
// it to another package does not change the description.
func Layout(t reflect.Type) string { return value.Layout(t) }

// Flat reports whether t has no pointers in it.
func Flat(t reflect.Type) bool { return value.Flat(t) }

// Raw reports whether a value of type t is one run of memory: t is flat, or a slice of a flat type.
func Raw(t reflect.Type) bool { return value.Raw(t) }

// Bytes returns the memory of s. T must be [Flat], or the bytes would hide pointers from the collector.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*SizeOf[T]())
}

// Elements is the inverse of Bytes. T must be [Flat], and b aligned for it.
func Elements[T any](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/max(1, SizeOf[T]()))
}

// SizeOf returns the bytes that one T takes in a slice.
func SizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Memory returns the run of memory that holds *p, whose type must be [Raw].
func Memory[T any](p *T) []byte {
	if v := reflect.ValueOf(p).Elem(); v.Kind() == reflect.Slice {
		return value.SliceMemory(v)
	}
	return Bytes(unsafe.Slice(p, 1))
}

// Resize makes Memory(p) size bytes long, and reports whether a T can be. A
// slice that has that size already stays where it is.
func Resize[T any](p *T, size int) bool {
	if v := reflect.ValueOf(p).Elem(); v.Kind() == reflect.Slice && len(Memory(p)) != size {
		n := size / max(1, int(v.Type().Elem().Size()))
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	return len(Memory(p)) == size
}
