// Package codec owns how Go values become bytes, in snapshots and in messages.
//
// A flat type, one with no pointers in it, is its own memory. Any other is deterministic CBOR.
// Marshal and Unmarshal carry a program's values, which must come back bit for bit. The library
// omits fields, and loses zones and pointers to nil, so they leave it only interfaces and conversions.
// Encode and Decode, which are the library alone, carry mca's own messages.
package codec

import (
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
		UTF8:                 cbor.UTF8DecodeInvalid, // a Go string is any bytes
		FieldNameMatching:    cbor.FieldNameMatchingCaseSensitive,
		UnrecognizedTagToAny: cbor.UnrecognizedTagContentToAny,
	}.DecMode()
)

// Encode returns *p as CBOR. Equal values give equal bytes. See [Check] for the types that it suits.
func Encode[T any](p *T) ([]byte, error) {
	if err := checkDepth(reflect.ValueOf(p).Elem()); err != nil {
		return nil, err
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
		return sliceMemory(v)
	}
	return Bytes(unsafe.Slice(p, 1))
}

func sliceMemory(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*int(v.Type().Elem().Size()))
}

// float32Bits reaches an addressable float32, whose signalling NaN a conversion would change.
func float32Bits(v reflect.Value) *uint32 { return (*uint32)(v.Addr().UnsafePointer()) }

// Resize gives the zero *p a Memory of size bytes, and reports whether a T can have that.
func Resize[T any](p *T, size int) bool {
	if v := reflect.ValueOf(p).Elem(); v.Kind() == reflect.Slice {
		fit(v, size/max(1, int(v.Type().Elem().Size())))
	}
	return len(Memory(p)) == size
}
