package npy

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A number's descr is its byte order, its kind and its size, as in '<f8'. A struct's is a list of fields, each a
// tuple of a name, a descr and perhaps a shape. Padding is a field with no name.

// nativeOrder and otherOrder are the marks of this machine's byte order, and of the other.
var nativeOrder, otherOrder = func() (string, string) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return "<", ">"
	}
	return ">", "<"
}()

// HeaderFor returns the header of a row-major array whose elements are of type elem. The extents of an element
// that is itself an array follow those of shape, and a struct becomes a structured type.
func HeaderFor(elem reflect.Type, shape []int) (Header, error) {
	descr, extents, err := describe(elem)
	return Header{Shape: slices.Concat(shape, extents), descr: descr}, err
}

func describe(t reflect.Type) (descr literal, extents []int, err error) {
	for ; t.Kind() == reflect.Array; t = t.Elem() {
		extents = append(extents, t.Len())
	}
	var kind string
	switch t.Kind() {
	case reflect.Struct:
		descr, err = describeStruct(t)
		return descr, extents, err
	case reflect.Bool:
		kind = "b"
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		kind = "i"
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		kind = "u"
	case reflect.Float32, reflect.Float64:
		kind = "f"
	case reflect.Complex64, reflect.Complex128:
		kind = "c"
	default:
		return nil, nil, fmt.Errorf("a .npy file cannot hold the type %v, only numbers, and arrays and structs of them", t)
	}
	order := nativeOrder
	if t.Size() == 1 {
		order = "|"
	}
	return text(fmt.Sprintf("%s%s%d", order, kind, t.Size())), extents, nil
}

func describeStruct(t reflect.Type) (fields list, err error) {
	end := uintptr(0)
	padTo := func(offset uintptr) {
		if offset > end {
			fields = append(fields, tuple{text(""), text(fmt.Sprint("|V", offset-end))})
		}
	}
	for f := range t.Fields() {
		descr, extents, err := describe(f.Type)
		if err != nil {
			return nil, err
		}
		if f.Name == "_" {
			continue
		}
		padTo(f.Offset)
		field := tuple{text(f.Name), descr}
		if extents != nil {
			field = append(field, tupleOf(extents))
		}
		fields, end = append(fields, field), f.Offset+f.Type.Size()
	}
	padTo(t.Size())
	return fields, nil
}

// Match returns an error unless a file with this header holds the array that HeaderFor described, in either order
// of dimensions. swapped says that its numbers have the other byte order, which a struct's may not. The case of a
// field's name does not matter.
func (h Header) Match(want Header) (swapped bool, err error) {
	descr := h.descr
	if number, ok := descr.(text); ok && strings.HasPrefix(string(number), otherOrder) {
		descr, swapped = text(nativeOrder)+number[1:], true
	}
	switch {
	case normal(descr).String() != normal(want.descr).String():
		remedy := ""
		if normal(unpadded(descr)).String() == normal(unpadded(want.descr)).String() {
			remedy = "; only the padding differs, and numpy.dtype(fields, align=True) has Go's"
		}
		return false, fmt.Errorf("it has the type %s, but the array has %s%s",
			typeName(h.descr), typeName(want.descr), remedy)
	case !slices.Equal(h.Shape, want.Shape):
		return false, fmt.Errorf("it has the shape %v, but the array has %v", tupleOf(h.Shape), tupleOf(want.Shape))
	}
	return swapped, nil
}

// normal returns one spelling for the descrs that mean the same.
func normal(descr literal) literal {
	switch descr := descr.(type) {
	case text:
		if code := strings.TrimLeft(string(descr), otherOrder); len(code) == 2 && code[1] == '1' {
			return text(code) // One byte has no order.
		}
		return text(strings.TrimLeft(string(descr), nativeOrder+"=|"))
	case list:
		fields := slices.Clone(descr)
		for i, item := range fields {
			if field, ok := item.(tuple); ok && len(field) >= 2 {
				fields[i] = append(tuple{text(strings.ToLower(field[0].String())), normal(field[1])}, field[2:]...)
			}
		}
		return fields
	}
	return descr
}

// unpadded leaves out a struct's padding, which is its fields that have no name.
func unpadded(descr literal) literal {
	fields, ok := descr.(list)
	if !ok {
		return descr
	}
	var named list
	for _, item := range fields {
		switch field, _ := item.(tuple); {
		case len(field) < 2:
			named = append(named, item)
		case field[0].String() != text("").String():
			named = append(named, append(tuple{field[0], unpadded(field[1])}, field[2:]...))
		}
	}
	return named
}

var goNames = map[string]string{
	"b1": "bool", "i1": "int8", "i2": "int16", "i4": "int32", "i8": "int64",
	"u1": "uint8", "u2": "uint16", "u4": "uint32", "u8": "uint64",
	"f2": "float16", "f4": "float32", "f8": "float64", "c8": "complex64", "c16": "complex128",
}

func typeName(descr literal) string {
	number, _ := descr.(text)
	if name, ok := goNames[strings.TrimLeft(string(number), "<>=|")]; ok {
		return fmt.Sprintf("%s (%v)", name, descr)
	}
	return fmt.Sprintf("%.300v", descr)
}
