package value

import (
	"bytes"
	"cmp"
	"encoding"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// A form is the way in which a type is encoded.
type form uint8

const (
	byKind      form = iota
	asBytes          // It is a slice or an array of bytes.
	asTime           // It is a time.Time.
	byMarshaler      // It is an encoding.BinaryMarshaler and BinaryUnmarshaler.
	byLibrary        // It is an interface, a big.Int, or a cbor.Marshaler and Unmarshaler.
)

// A plan says how a type is encoded and walked. It is made once for each type.
type plan struct {
	reflect.Type
	form      form
	kind      reflect.Kind
	flat      bool
	key, elem *plan

	// These describe a struct whose marshaler is promoted from its only field, perhaps through several such structs.
	wrappedTime *field       // It is the time.Time that the marshaler comes from, if it comes from one.
	borrower    reflect.Type // It is a struct on the way that has other fields too, which the marshaler loses.

	// These describe a struct, with the fields of embedded structs counted as its own.
	fields   []field
	byKey    map[string]*field
	asArray  bool
	embedded [][]int // These are the indexes of the embedded pointers.
	hidden   [][]int // These fields cannot be encoded, though Check lets them pass.
}

type field struct {
	*plan
	name  string
	key   []byte // It is the field's name or number, as CBOR.
	index []int
}

var plans sync.Map // It maps a reflect.Type to its *plan.

func planOf(t reflect.Type) *plan {
	return Memoize(&plans, t, func() *plan { return planner{}.plan(t) })
}

// A planner holds the plans under way, since a type may refer to itself.
type planner map[reflect.Type]*plan

func (known planner) plan(t reflect.Type) *plan {
	if p := known[t]; p != nil {
		return p
	}
	p := &plan{Type: t, kind: t.Kind(), form: formOf(t), flat: Flat(t)}
	known[t] = p
	switch {
	case p.form == byMarshaler:
		p.findMarshaler()
	case p.form == asTime || p.form == byLibrary:
	case p.kind == reflect.Struct:
		known.planStruct(p)
	case p.kind == reflect.Map:
		p.key, p.elem = known.plan(t.Key()), known.plan(t.Elem())
	case p.kind == reflect.Slice || p.kind == reflect.Array || p.kind == reflect.Pointer:
		p.elem = known.plan(t.Elem())
	}
	return p
}

// findMarshaler follows a promoted marshaler down through structs that have one field.
func (p *plan) findMarshaler() {
	t, index := p.Type, []int(nil)
	for t.Kind() == reflect.Struct && t.NumField() == 1 && !declaresMarshaler(t) {
		f := t.Field(0)
		t, index = f.Type, append(index, 0)
		if t.Kind() == reflect.Pointer && f.IsExported() {
			t = t.Elem()
		}
	}
	if t == timeType {
		p.wrappedTime = &field{index: index}
	} else if borrowsMarshaler(t) {
		p.borrower = t
	}
}

var timeType = reflect.TypeFor[time.Time]()

func implementsBoth[A, B any](t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[A]()) && p.Implements(reflect.TypeFor[B]())
}

func formOf(t reflect.Type) form {
	switch kind := t.Kind(); {
	case t == timeType:
		return asTime
	case kind == reflect.Interface, t == reflect.TypeFor[big.Int](), implementsBoth[cbor.Marshaler, cbor.Unmarshaler](t):
		return byLibrary
	case implementsBoth[encoding.BinaryMarshaler, encoding.BinaryUnmarshaler](t):
		return byMarshaler
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		return asBytes
	}
	return byKind
}

// opaque reports whether the inside of the type is left to other code.
func (p *plan) opaque() bool { return p.form != byKind && p.form != asBytes }

func (known planner) planStruct(p *plan) {
	blank, _ := p.FieldByName("_")
	p.asArray = slices.Contains(strings.Split(blank.Tag.Get("cbor"), ",")[1:], "toarray")
	known.addFields(p, []reflect.Type{p.Type}, nil)

	// Of two fields with one key, the less deeply embedded has it.
	slices.SortStableFunc(p.fields, func(a, b field) int {
		return cmp.Or(bytes.Compare(a.key, b.key), len(a.index)-len(b.index))
	})
	var unique []field
	for i, f := range p.fields {
		if i > 0 && bytes.Equal(f.key, p.fields[i-1].key) {
			p.hidden = append(p.hidden, f.index)
		} else {
			unique = append(unique, f)
		}
	}
	p.fields = unique
	if p.asArray {
		slices.SortFunc(p.fields, func(a, b field) int { return slices.Compare(a.index, b.index) })
	}
	p.byKey = map[string]*field{}
	for i := range p.fields {
		p.byKey[string(p.fields[i].key)] = &p.fields[i]
	}
}

// addFields adds the fields of the last of the nested structs, which is embedded in p at the given index.
func (known planner) addFields(p *plan, nested []reflect.Type, at []int) {
	for f := range nested[len(nested)-1].Fields() {
		index := slices.Concat(at, f.Index)
		// Format 1 takes names from tags. Their options to omit a field are ignored, as they would lose values.
		tag := strings.Split(cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json")), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch promoted := f.Anonymous && tag[0] == "" && inner.Kind() == reflect.Struct; {
		case f.Name == "_":
		case promoted && !slices.Contains(nested, inner) && (f.IsExported() || inner == f.Type):
			if inner != f.Type {
				p.embedded = append(p.embedded, index)
			}
			known.addFields(p, append(slices.Clip(nested), inner), index)
		case promoted || !f.IsExported():
			p.hidden = append(p.hidden, index)
		default:
			name := cmp.Or(tag[0], f.Name)
			key := append(appendHead(nil, majorText, uint64(len(name))), name...)
			if n, err := strconv.ParseInt(name, 10, 64); err == nil && slices.Contains(tag[1:], "keyasint") {
				key = appendInt(nil, n)
			}
			p.fields = append(p.fields, field{known.plan(f.Type), f.Name, key, index})
		}
	}
}

// of returns the field of v, or the zero Value if it is behind an embedded pointer that is nil.
func (f *field) of(v reflect.Value) reflect.Value {
	v, _ = v.FieldByIndexErr(f.index)
	return v
}

// allocateIn returns the field of v, and first allocates any embedded pointer on the way to it that is nil.
func (f *field) allocateIn(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}
