// Package codec owns how Go values become bytes, in snapshots and in messages.
//
// A flat type, one with no pointers in it, is its own memory. Any other is
// deterministic CBOR, provided that it would come back whole.
package codec

import (
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/fxamacker/cbor/v2"
)

// The options are constant, so the modes cannot fail.
var (
	encoder, _ = cbor.EncOptions{
		Sort: cbor.SortBytewiseLexical,
		Time: cbor.TimeRFC3339Nano,
		// Floats keep their bits.
		ShortestFloat: cbor.ShortestFloatNone, NaNConvert: cbor.NaNConvertNone, InfConvert: cbor.InfConvertNone,
	}.EncMode()
	decoder, _ = cbor.DecOptions{
		MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, MaxNestedLevels: maxDepth,
		UTF8:              cbor.UTF8DecodeInvalid, // a Go string is any bytes
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
	}.DecMode()
)

// Encode returns *p as CBOR. Equal values give equal bytes. See [Check] for the types that it suits.
func Encode[T any](p *T) ([]byte, error) {
	if t := reflect.TypeFor[T](); unbounded(t) && deeper(reflect.ValueOf(p).Elem(), maxDepth) {
		return nil, fmt.Errorf("this %v has a cycle of pointers, or is nested over %d deep; link its parts by index instead", t, maxDepth)
	}
	return encoder.Marshal(p)
}

// Decode returns the value that Encode made data of. It starts from the zero
// value, so nothing stale survives in maps or omitted fields.
func Decode[T any](data []byte) (T, error) {
	var v T
	err := decoder.Unmarshal(data, &v)
	return v, err
}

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
		return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
	}
	return Bytes(unsafe.Slice(p, 1))
}

// Resize makes Memory(p) size bytes long, and reports whether a T can be. A
// slice that has that size already stays where it is.
func Resize[T any](p *T, size int) bool {
	v := reflect.ValueOf(p).Elem()
	if len(Memory(p)) != size && v.Kind() == reflect.Slice {
		n := size / max(1, int(v.Type().Elem().Size()))
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	return len(Memory(p)) == size
}
