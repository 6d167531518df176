package codec

import (
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

var flatTypes sync.Map // reflect.Type -> bool

// Flat reports whether t has no pointers in it.
func Flat(t reflect.Type) bool {
	switch kind := t.Kind(); {
	case kind <= reflect.Complex128:
		return true
	case kind == reflect.Array:
		return Flat(t.Elem())
	case kind != reflect.Struct:
		return false
	}
	if flat, known := flatTypes.Load(t); known {
		return flat == true
	}
	flat := true
	for i := range t.NumField() {
		flat = flat && Flat(t.Field(i).Type)
	}
	flatTypes.Store(t, flat)
	return flat
}

// marshalsItself reports whether the encoder leaves t to methods that go both ways.
func marshalsItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return t == reflect.TypeFor[big.Int]() ||
		p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) && p.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) ||
		p.Implements(reflect.TypeFor[cbor.Marshaler]()) && p.Implements(reflect.TypeFor[cbor.Unmarshaler]())
}

// Check names the part of t that Encode and Decode would lose, if there is one.
// A value in an interface comes back as plain maps, slices and numbers, which
// passes only if loose is set.
func Check(t reflect.Type, loose bool) error {
	return checker{loose, map[reflect.Type]bool{}}.check(t, t.String())
}

type checker struct {
	loose bool
	seen  map[reflect.Type]bool
}

func (c checker) check(t reflect.Type, path string) error {
	if c.seen[t] || marshalsItself(t) {
		return nil
	}
	c.seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		if c.loose && t.NumMethod() == 0 {
			return nil
		}
		return fmt.Errorf("%s is an interface, whose dynamic type would be lost", path)
	case reflect.Chan, reflect.Func, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("%s is a %s, which cannot be encoded", path, t.Kind())
	case reflect.Map:
		if t.Key().Kind() == reflect.Pointer {
			return fmt.Errorf("%s has pointers as keys, whose identity would be lost", path)
		}
		if err := c.check(t.Key(), path+"'s key"); err != nil {
			return err
		}
		return c.check(t.Elem(), path+"[]")
	case reflect.Slice, reflect.Array:
		return c.check(t.Elem(), path+"[]")
	case reflect.Pointer:
		return c.check(t.Elem(), path)
	case reflect.Struct:
		return c.checkFields(t, path, map[string]bool{})
	default:
		return nil
	}
}

// checkFields collects in names what the fields are called, those of embedded structs included.
func (c checker) checkFields(t reflect.Type, path string, names map[string]bool) error {
	for f := range t.Fields() {
		name, tagged := encodedName(f)
		inner := f.Type
		if inner.Kind() == reflect.Pointer && f.IsExported() {
			inner = inner.Elem()
		}
		var err error
		switch at := path + "." + f.Name; {
		case f.Name == "_":
		case f.Anonymous && !tagged && inner.Kind() == reflect.Struct && !names["*"+f.Name]:
			names["*"+f.Name] = true // a struct may embed a pointer to itself
			err = c.checkFields(inner, at, names)
		case !f.IsExported() || name == "-":
			err = fmt.Errorf("the encoder cannot see %s; export it, or implement encoding.BinaryMarshaler", at)
		case names[name]:
			err = fmt.Errorf("%s has the same name as another field, which would hide it", at)
		default:
			names[name] = true
			err = c.check(f.Type, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func encodedName(f reflect.StructField) (name string, tagged bool) {
	tag, ok := f.Tag.Lookup("cbor")
	if !ok {
		tag = f.Tag.Get("json")
	}
	if name, _, _ = strings.Cut(tag, ","); name != "" {
		return name, true
	}
	return f.Name, false
}

// Layout describes t by its structure alone, so that renaming a type or moving
// it to another package does not change the description.
func Layout(t reflect.Type) string { return layout(t, nil) }

func layout(t reflect.Type, within []reflect.Type) string {
	for depth, outer := range within {
		if outer == t {
			return fmt.Sprint("^", depth)
		}
	}
	within = append(within, t)
	if marshalsItself(t) && !Raw(within[0]) {
		return "marshaler"
	}
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), layout(t.Elem(), within))
	case reflect.Slice:
		return "[]" + layout(t.Elem(), within)
	case reflect.Pointer:
		return "*" + layout(t.Elem(), within)
	case reflect.Map:
		return "map[" + layout(t.Key(), within) + "]" + layout(t.Elem(), within)
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			name, _ := encodedName(f)
			fields = append(fields, name+" "+layout(f.Type, within))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	default:
		return t.Kind().String()
	}
}

// Raw reports whether a value of type t is one run of memory: t is flat, or a slice of a flat type.
func Raw(t reflect.Type) bool { return Flat(t) || t.Kind() == reflect.Slice && Flat(t.Elem()) }
