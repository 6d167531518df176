package value

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"
)

// maxDepth is the deepest nesting that the decoder takes. Without the same limit, the
// encoder would write what cannot be read, or follow a cycle until the stack overflows.
const maxDepth = math.MaxUint16

var unboundedTypes sync.Map // It maps a reflect.Type to a bool.

// unbounded reports whether the depth of a value is not settled by its type.
func unbounded(t reflect.Type) bool {
	return Memoize(&unboundedTypes, t, func() bool {
		layout := Layout(t)
		return strings.Contains(layout, "^") || strings.Contains(layout, "interface")
	})
}

// CheckDepth fails if v has a cycle, or is nested too deeply to be decoded.
func CheckDepth(v reflect.Value) error {
	if unbounded(v.Type()) && deeper(v, maxDepth) {
		return fmt.Errorf("this %v has a cycle of pointers, or is nested over %d deep; link its parts by index instead",
			v.Type(), maxDepth)
	}
	return nil
}

// deeper reports whether v takes more than room levels to encode.
func deeper(v reflect.Value, room int) bool {
	// A chain of bare pointers adds no level, but may be a cycle too.
	for hops := 0; v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface; v = v.Elem() {
		hops++
		if hops > maxDepth {
			return true
		}
	}
	switch kind := v.Kind(); {
	case kind <= reflect.Complex128 || kind == reflect.String || marshalsItself(v.Type()):
		return false
	case room == 0:
		return true
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if deeper(v.Field(i), room-1) {
				return true
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && (i == 0 || unbounded(v.Type())); i++ {
			if deeper(v.Index(i), room-1) {
				return true
			}
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			if deeper(entries.Value(), room-1) {
				return true
			}
		}
	default:
	}
	return false
}
