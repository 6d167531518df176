package codec

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/mca/mca/checkpoint/internal/value"
)

var signatures sync.Map // It maps a reflect.Type to its Signature.

// Signature returns a hash of the sequence of basic types in a slice of t, which is MPI's type
// signature. So float64, complex128, [3]float64 and struct{ X, Y float64 } have the same one.
func Signature(t reflect.Type) uint64 {
	return value.Memoize(&signatures, t, func() uint64 {
		kinds := basicKinds(t)
		if len(kinds) > 0 {
			// Keep the shortest unit that repeats. Its length is where kinds first recurs in two copies of itself.
			kinds = kinds[:1+bytes.Index(bytes.Repeat(kinds, 2)[1:], kinds)]
		}
		return xxh3.Hash(kinds)
	})
}

// basicKinds returns a byte for each number in t.
func basicKinds(t reflect.Type) (kinds []byte) {
	kind, count := t.Kind(), 1
	switch kind {
	case reflect.Array:
		return bytes.Repeat(basicKinds(t.Elem()), t.Len())
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" {
				kinds = append(kinds, basicKinds(f.Type)...)
			}
		}
		return kinds
	case reflect.Complex64:
		kind, count = reflect.Float32, 2
	case reflect.Complex128:
		kind, count = reflect.Float64, 2
	case reflect.Int:
		kind = reflect.Int32 + reflect.Kind(t.Size()/8)
	case reflect.Uint, reflect.Uintptr:
		kind = reflect.Uint32 + reflect.Kind(t.Size()/8)
	default:
	}
	return bytes.Repeat([]byte{byte(kind)}, count)
}
