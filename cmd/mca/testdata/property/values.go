package main

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"time"
	"unsafe"
)

// The random types are made of these, among others.
type (
	Time    = time.Time
	Big     = big.Int
	Address = netip.Addr
	Stamp   struct{ time.Time }
	Nested  struct{ *Stamp }
	Base    struct{ Inherited []int8 }
	Nothing struct{}
	Tree    struct{ Children []*Tree }
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func memory(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.Addr().UnsafePointer()), v.Type().Size())
}

// field returns a field that can be read and set even if it is not exported.
func field(v reflect.Value, i int) reflect.Value {
	return reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem()
}

func randomTime(r *rand.Rand) time.Time {
	chatham, _ := time.LoadLocation("Pacific/Chatham")
	west, _ := time.LoadLocation("Etc/GMT+5")
	zone := pick(r, time.UTC, time.Local, chatham, west, time.FixedZone("", 0), time.FixedZone("Europe/Paris", 3607))
	return pick(r, time.Time{}, time.Unix(r.Int64N(1<<33)-1<<32, r.Int64N(1e9))).In(zone)
}

// fill sets a zero value at random, with a liking for nil, empty, zero and extreme values.
func fill(r *rand.Rand, v reflect.Value, depth int) {
	if r.IntN(6) == 0 || depth > 8 {
		return
	}
	switch p := v.Addr().Interface().(type) {
	case *Time:
		*p = randomTime(r)
		return
	case *Big:
		p.Lsh(big.NewInt(r.Int64()-1<<62), r.UintN(80))
		return
	case *Address:
		*p = netip.MustParseAddr(pick(r, "::1", "127.0.0.1"))
		return
	case *any:
		*p = pick[any](r, 1, "a", 1.5, []string{"b"})
		return
	}
	switch n := r.IntN(4); v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float32:
		*(*uint32)(v.Addr().UnsafePointer()) = pick(r, 1<<31, 0x7f800001, 0xffc00002, r.Uint32())
	case reflect.Float64:
		v.SetFloat(math.Float64frombits(pick(r, 1<<63, 0x7ff0000000000001, r.Uint64())))
	case reflect.String:
		v.SetString(pick(r, "a", "\xff\x00", "é"))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem(), depth+1)
	case reflect.Slice, reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n+r.IntN(3)))
		}
		for i := range v.Len() {
			fill(r, v.Index(i), depth+1)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range n {
			key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(r, key, depth+1)
			fill(r, elem, depth+1)
			v.SetMapIndex(key, elem)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			fill(r, field(v, i), depth+1)
		}
	default:
		for i := range memory(v) {
			memory(v)[i] = pick(r, 0, 0xff, byte(r.Uint32()))
		}
	}
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// same compares addressable values bit for bit, through pointers.
func same(a, b reflect.Value) bool {
	switch p := a.Addr().Interface().(type) {
	case *Time:
		q := b.Interface().(Time)
		return p.Equal(q) && p.Location().String() == q.Location().String() &&
			p.AddDate(0, 6, 0).String() == q.AddDate(0, 6, 0).String()
	case *Big:
		return p.Cmp(b.Addr().Interface().(*Big)) == 0
	case *Address, *any, *string:
		return reflect.DeepEqual(p, b.Addr().Interface())
	}
	switch a.Kind() {
	case reflect.String:
		return a.String() == b.String()
	case reflect.Pointer:
		return a.IsNil() == b.IsNil() && (a.IsNil() || same(a.Elem(), b.Elem()))
	case reflect.Slice, reflect.Array:
		equal := a.Len() == b.Len() && (a.Kind() == reflect.Array || a.IsNil() == b.IsNil())
		for i := 0; equal && i < a.Len(); i++ {
			equal = same(a.Index(i), b.Index(i))
		}
		return equal
	case reflect.Map:
		equal := a.Len() == b.Len() && a.IsNil() == b.IsNil()
		for key, elem := range a.Seq2() {
			equal = equal && hasEntry(b, key, elem)
		}
		return equal
	case reflect.Struct:
		equal := true
		for i := range a.NumField() {
			equal = equal && same(field(a, i), field(b, i))
		}
		return equal
	default:
		return bytes.Equal(memory(a), memory(b))
	}
}

// hasEntry also wants the key to be found by a look-up, unless it is a NaN.
func hasEntry(m, key, elem reflect.Value) bool {
	if key.Equal(key) && !m.MapIndex(key).IsValid() {
		return false
	}
	for k, e := range m.Seq2() {
		if same(addressable(k), addressable(key)) && same(addressable(e), addressable(elem)) {
			return true
		}
	}
	return false
}
