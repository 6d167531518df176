package npy

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestHeadersComeBack(t *testing.T) {
	var many []reflect.StructField
	for i := range 5000 {
		many = append(many, reflect.StructField{Name: fmt.Sprint("Field", i), Type: reflect.TypeFor[int8]()})
	}
	for _, c := range []struct {
		elem    reflect.Type
		version byte
		has     string
	}{
		{reflect.TypeFor[bool](), 1, "{'descr': '|b1', 'fortran_order': False, 'shape': (7,)}"},
		{reflect.TypeFor[[2][3]float32](), 1, "f4', 'fortran_order': False, 'shape': (7, 2, 3)}"},
		{reflect.TypeFor[struct{ A, _, B [2]uint8 }](), 1, "[('A', '|u1', (2,)), ('', '|V2'), ('B', '|u1', (2,))]"},
		{reflect.StructOf(many), 2, "('Field4999', '|i1')"},
		{reflect.TypeFor[struct{ Δ int8 }](), 3, "'Δ'"},
	} {
		want, err := HeaderFor(c.elem, []int{7})
		file := want.Bytes()
		if err != nil || file[len(magic)] != c.version || len(file)%alignment != 0 || !strings.Contains(string(file), c.has) {
			t.Fatalf("%v, %.200q", err, file)
		}
		r := bytes.NewReader(append(file, 0))
		got, err := ReadHeader(r)
		if err == nil {
			_, err = got.Match(want)
		}
		if err != nil || r.Len() != 1 {
			t.Errorf("%.200q: %v, with %d bytes left", file, err, r.Len())
		}
	}
}

func TestPackedStructIsToldItsRemedy(t *testing.T) {
	want, _ := HeaderFor(reflect.TypeFor[struct {
		A int8
		B int32
	}](), nil)
	for name, packed := range map[text]bool{"b": true, "c": false} {
		h := Header{descr: list{tuple{text("a"), text("|i1")}, tuple{name, text(nativeOrder) + "i4"}}}
		if _, err := h.Match(want); err == nil || strings.Contains(err.Error(), "align=True") != packed {
			t.Errorf("with the field %v: %v", name, err)
		}
	}
}

func FuzzReadHeader(f *testing.F) {
	want, _ := HeaderFor(reflect.TypeFor[struct{ A [2]float64 }](), []int{3, 4})
	f.Add(want.Bytes())
	f.Add([]byte(magic + "\x01\x00\xff\x00" + strings.Repeat("(", 255)))
	f.Add([]byte(magic + "\x02\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, file []byte) {
		h, err := ReadHeader(bytes.NewReader(file))
		if err != nil {
			return
		}
		_, _ = h.Match(want)
		if again, err := ReadHeader(bytes.NewReader(h.Bytes())); err != nil || !bytes.Equal(again.Bytes(), h.Bytes()) {
			t.Errorf("%q comes back as %q: %v", h.Bytes(), again.Bytes(), err)
		}
	})
}
