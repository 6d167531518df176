package value

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
)

// Marshal returns a program's value as CBOR, from which Unmarshal makes the same value, bit for
// bit. Where it could not, warning says why. Equal values give equal bytes. T must pass [Check].
func Marshal[T any](p *T) (data []byte, warning string, err error) {
	v := reflect.ValueOf(p).Elem()
	if err := CheckDepth(v); err != nil {
		return nil, "", err
	}
	plan := planOf(v.Type())
	w := writer{out: make([]byte, 0, estimate(plan, v))}
	w.write(plan, v)
	return w.out, w.warning, w.err
}

// findings holds the first warning and the first error of a walk over a value.
type findings struct {
	field   string // It is the name of the innermost field that the walk is in.
	warning string
	err     error
}

func (f *findings) where() string {
	if f.field == "" {
		return ""
	}
	return "field " + f.field + ": "
}

func (f *findings) warn(format string, args ...any) {
	if f.warning == "" {
		f.warning = f.where() + fmt.Sprintf(format, args...)
	}
}

func (f *findings) fail(err error) {
	if f.err == nil && err != nil {
		f.err = fmt.Errorf("%s%w", f.where(), err)
	}
}

// estimate returns a size that v's encoding is unlikely to exceed, so that it is allocated once.
func estimate(p *plan, v reflect.Value) int {
	size := maxHead
	switch {
	case p.opaque():
		return 4 * maxHead
	case p.form == asBytes || p.kind == reflect.String:
		size += v.Len()
	case p.kind <= reflect.Complex128:
		return 1 + int(p.Size())
	case p.kind == reflect.Pointer && !v.IsNil():
		return estimate(p.elem, v.Elem())
	case p.kind == reflect.Struct:
		size = 3
		for i := range p.fields {
			if f := &p.fields[i]; f.of(v).IsValid() {
				size += len(f.key) + estimate(f.plan, f.of(v))
			}
		}
	case p.kind == reflect.Map:
		for key, elem := range entries(p, v) {
			size += estimate(p.key, key) + estimate(p.elem, elem)
		}
	case p.kind == reflect.Slice || p.kind == reflect.Array:
		if p.elem.flat && v.Len() > 0 {
			return size + v.Len()*estimate(p.elem, v.Index(0))
		}
		for i := range v.Len() {
			size += estimate(p.elem, v.Index(i))
		}
	}
	return size
}

// entries yields addressable copies of a map's entries. Each is good until the next.
func entries(p *plan, v reflect.Value) func(yield func(key, elem reflect.Value) bool) {
	return func(yield func(key, elem reflect.Value) bool) {
		if v.Len() == 0 {
			return
		}
		key, elem := reflect.New(p.key.Type).Elem(), reflect.New(p.elem.Type).Elem()
		for entry := v.MapRange(); entry.Next(); {
			key.SetIterKey(entry)
			elem.SetIterValue(entry)
			if !yield(key, elem) {
				return
			}
		}
	}
}

// A writer encodes addressable values.
type writer struct {
	findings
	out   []byte
	inKey bool
}

func (w *writer) head(major byte, n int) { w.out = appendHead(w.out, major, uint64(n)) }

func (w *writer) bytes(data []byte) {
	w.head(majorBytes, len(data))
	w.out = append(w.out, data...)
}

func (w *writer) write(p *plan, v reflect.Value) {
	switch {
	case p.opaque():
		w.writeOpaque(p, v)
	case (p.kind == reflect.Pointer || p.kind == reflect.Slice || p.kind == reflect.Map) && v.IsNil():
		w.out = append(w.out, headNull)
	case p.form == asBytes:
		w.bytes(v.Bytes())
	default:
		w.writeByKind(p, v)
	}
}

func (w *writer) writeByKind(p *plan, v reflect.Value) {
	switch p.kind {
	case reflect.Bool:
		if v.Bool() {
			w.out = append(w.out, headTrue)
		} else {
			w.out = append(w.out, headFalse)
		}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		w.out = appendInt(w.out, v.Int())
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		w.out = appendHead(w.out, majorUint, v.Uint())
	case reflect.Float32:
		w.out = binary.BigEndian.AppendUint32(append(w.out, headFloat32), *float32Bits(v))
	case reflect.Float64:
		w.out = binary.BigEndian.AppendUint64(append(w.out, headFloat64), math.Float64bits(v.Float()))
	case reflect.String:
		w.head(majorText, v.Len())
		w.out = append(w.out, v.String()...)
	case reflect.Slice, reflect.Array:
		w.head(majorArray, v.Len())
		for i := range v.Len() {
			w.write(p.elem, v.Index(i))
		}
	case reflect.Pointer:
		w.writePointer(p, v)
	case reflect.Map:
		w.writeMap(p, v)
	case reflect.Struct:
		w.writeStruct(p, v)
	default:
		w.fail(fmt.Errorf("a %v cannot be encoded", p.Type))
	}
}

func (w *writer) writePointer(p *plan, v reflect.Value) {
	if w.inKey {
		w.warn("a map's key holds a pointer, so its entry will not be found under the same key")
	}
	start := len(w.out)
	w.write(p.elem, v.Elem())
	if target := w.out[start:]; len(target) > 0 && target[0] == headNull || bytes.HasPrefix(target, pointerTag) {
		w.out = slices.Insert(w.out, start, pointerTag...)
	}
}

// writeMap writes the entries in the order of their bytes, so that equal maps have equal encodings.
func (w *writer) writeMap(p *plan, v reflect.Value) {
	w.head(majorMap, v.Len())
	start, spans := len(w.out), make([][2]int, 0, v.Len())
	for key, elem := range entries(p, v) {
		from, inKey := len(w.out)-start, w.inKey
		w.inKey = true
		w.write(p.key, key)
		w.inKey = inKey
		w.write(p.elem, elem)
		spans = append(spans, [2]int{from, len(w.out) - start})
	}
	if len(spans) < 2 {
		return
	}
	unsorted := slices.Clone(w.out[start:])
	slices.SortFunc(spans, func(a, b [2]int) int { return bytes.Compare(unsorted[a[0]:a[1]], unsorted[b[0]:b[1]]) })
	w.out = w.out[:start]
	for _, span := range spans {
		w.out = append(w.out, unsorted[span[0]:span[1]]...)
	}
}

func (w *writer) writeStruct(p *plan, v reflect.Value) {
	present := len(p.fields)
	if p.embedded != nil || p.hidden != nil {
		present = w.checkEmbedded(p, v)
	}
	if p.asArray {
		w.head(majorArray, len(p.fields))
	} else {
		w.head(majorMap, present)
	}
	outer := w.field
	for i := range p.fields {
		f := &p.fields[i]
		switch value := f.of(v); {
		case value.IsValid():
			if !p.asArray {
				w.out = append(w.out, f.key...)
			}
			w.field = f.name
			w.write(f.plan, value)
		case p.asArray:
			w.out = append(w.out, headNull)
		}
	}
	w.field = outer
}

// checkEmbedded warns of what the embedding of structs loses, and returns how many fields v has.
func (w *writer) checkEmbedded(p *plan, v reflect.Value) (present int) {
	for _, index := range p.hidden {
		if value, err := v.FieldByIndexErr(index); err == nil && !value.IsZero() {
			w.warn("the field %s of %v is hidden from the encoder", p.FieldByIndex(index).Name, p.Type)
		}
	}
	// An embedded pointer comes back set if any field behind it is written.
	for _, index := range p.embedded {
		written := slices.ContainsFunc(p.fields, func(f field) bool {
			behind := len(f.index) > len(index) && slices.Equal(f.index[:len(index)], index)
			return behind && (p.asArray || f.of(v).IsValid())
		})
		if pointer, err := v.FieldByIndexErr(index); err == nil && pointer.IsNil() == written {
			w.warn("whether the embedded %v is nil will be lost; give that field a name", pointer.Type())
		}
	}
	for i := range p.fields {
		if p.fields[i].of(v).IsValid() {
			present++
		}
	}
	return present
}

func (w *writer) writeOpaque(p *plan, v reflect.Value) {
	switch p.form {
	case asTime:
		t, _ := reflect.TypeAssert[*time.Time](v.Addr())
		w.writeTime(*t)
	case byMarshaler:
		if p.borrower != nil {
			w.warn("a %v is encoded by the method of a field that it embeds, and loses its other fields; "+
				"give that field a name", p.borrower)
		}
		if p.wrappedTime != nil && !w.writeWrappedZone(p, v) {
			return
		}
		marshaler, _ := reflect.TypeAssert[encoding.BinaryMarshaler](v.Addr())
		data, err := marshaler.MarshalBinary()
		w.fail(err)
		w.bytes(data)
	default:
		if p.kind == reflect.Interface {
			w.checkDynamic(v.Interface())
		}
		data, err := Encoder.Marshal(v.Addr().Interface())
		w.fail(err)
		w.out = append(w.out, data...)
	}
}

// checkDynamic warns of a value in an interface that is not of a type that CBOR is decoded into.
func (w *writer) checkDynamic(value any) {
	same := true
	switch value := value.(type) {
	case nil, bool, string, uint64, float64:
	case int64:
		same = value < 0
	case []byte:
		same = value != nil
	case []any:
		same = value != nil
		for _, elem := range value {
			w.checkDynamic(elem)
		}
	case map[any]any:
		same = value != nil
		for key, elem := range value {
			w.checkDynamic(key)
			w.checkDynamic(elem)
		}
	default:
		same = false
	}
	if !same {
		w.warn("the %T in an interface arrives as plain maps, slices and numbers; give it a concrete type", value)
	}
}
