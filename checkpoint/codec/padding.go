package codec

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/mca/mca/checkpoint/internal/value"
)

var paddingMasks sync.Map // It maps a reflect.Type to its paddingMask.

// paddingMask returns 0xff for each byte of a flat t that is padding or a blank field, and nil if none is.
func paddingMask(t reflect.Type) []byte {
	return value.Memoize(&paddingMasks, t, func() []byte {
		switch t.Kind() {
		case reflect.Array:
			if mask := paddingMask(t.Elem()); mask != nil && t.Len() > 0 {
				return bytes.Repeat(mask, t.Len())
			}
		case reflect.Struct:
			mask := bytes.Repeat([]byte{0xff}, int(t.Size()))
			for f := range t.Fields() {
				if f.Name != "_" {
					field := mask[f.Offset:][:f.Type.Size()]
					clear(field)
					copy(field, paddingMask(f.Type))
				}
			}
			if bytes.IndexByte(mask, 0xff) >= 0 {
				return mask
			}
		default:
		}
		return nil
	})
}

// HashMemory returns the XXH3 of memory that holds elements of the flat type t. It takes their
// padding for zeros, since Go promises nothing about it.
func HashMemory(t reflect.Type, memory []byte) uint64 {
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	mask := paddingMask(t)
	if mask == nil {
		return xxh3.Hash(memory)
	}
	const stride = 16 << 10
	mask = bytes.Repeat(mask, min(len(memory), stride)/len(mask)+1)
	hash, cleaned := xxh3.New(), make([]byte, len(mask))
	for len(memory) > 0 {
		n := min(len(memory), len(mask))
		for i, b := range memory[:n] {
			cleaned[i] = b &^ mask[i]
		}
		_, _ = hash.Write(cleaned[:n]) // It never fails.
		memory = memory[n:]
	}
	return hash.Sum64()
}
