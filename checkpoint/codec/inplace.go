package codec

import (
	"bytes"
	"reflect"
)

// A Restorer sets one variable of a [Sharing], in the memory that the variable has already, so that
// the program's other references to that memory stay valid.
type Restorer struct {
	findings
	sharing  *Sharing
	variable int
	// AnyLength says that the variable is a list whose length is expected to change.
	AnyLength bool
}

// Restorer returns the Restorer of the variable with that index. Trust must have been called.
func (s *Sharing) Restorer(variable int) *Restorer { return &Restorer{sharing: s, variable: variable} }

// Warning says where the variable has had to be given new memory, or is "".
func (r *Restorer) Warning() string { return r.warning }

// Resize gives the slice that p points to n elements, whose values are for the caller to set.
func (r *Restorer) Resize(p any, n int) {
	if v := reflect.ValueOf(p).Elem(); !r.resize(v, n, r.AnyLength) {
		fit(v, n)
	}
}

// resize makes a slice n long where it is, and reports whether it could. It does not shorten one, since
// that may have been cut from the end of an array that the program still reads, as a queue is.
func (r *Restorer) resize(v reflect.Value, n int, quietly bool) bool {
	size, length := v.Type().Elem().Size(), v.Len()
	fits := length <= n && n <= v.Cap()
	if fits && r.sharing.reuse(r.variable, v.Pointer(), uintptr(length)*size, uintptr(n)*size) {
		v.SetLen(n)
		return true
	}
	switch {
	case length == 0 || size == 0 || quietly && length != n:
	case length == n:
		r.warnReplaced(v)
	default:
		r.warn("a slice of %d elements has been replaced by the saved one of %d, so views of it are stale", length, n)
	}
	return false
}

func (r *Restorer) warnReplaced(v reflect.Value) {
	if !r.sharing.spared[target{r.variable, v.Pointer()}] {
		r.warn("memory that is shared otherwise than when it was saved has been replaced, so views of it are stale")
	} else if v.Kind() == reflect.Pointer || v.Len() > 0 {
		r.warn("a %v that was pointed elsewhere after Protect has come back as a copy of its target", v.Type())
	}
}

// Set makes *p equal to *saved, of which it may take parts.
func (r *Restorer) Set(p, saved any) {
	dst := reflect.ValueOf(p).Elem()
	if plan, src := planOf(dst.Type()), reflect.ValueOf(saved).Elem(); plan.kind == reflect.Slice && !plan.opaque() {
		r.setSlice(plan, dst, src, r.AnyLength)
	} else {
		r.set(plan, dst, src)
	}
}

func (r *Restorer) set(p *plan, dst, src reflect.Value) {
	switch {
	case p.leaf():
		if p.opaque() && !p.flat && p.PkgPath() != "math/big" && holdsMemory(dst) {
			r.warn("a %v decodes itself into new memory, so views of its inside are stale", p.Type)
		}
		dst.Set(src)
	case p.kind == reflect.Struct:
		r.setStruct(p, dst, src)
	case p.kind == reflect.Array:
		for i := range dst.Len() {
			r.set(p.elem, dst.Index(i), src.Index(i))
		}
	case p.kind == reflect.Slice:
		r.setSlice(p, dst, src, false)
	case !r.reuseTarget(dst, src):
	case p.kind == reflect.Pointer:
		r.set(p.elem, dst.Elem(), src.Elem())
	default:
		r.setMap(p, dst, src)
	}
}

// reuseTarget reports whether a pointer or a map can keep its target. If not, it gives it src's.
func (r *Restorer) reuseTarget(dst, src reflect.Value) bool {
	if !dst.IsNil() && !src.IsNil() {
		size := uintptr(1)
		if dst.Kind() == reflect.Pointer {
			size = dst.Type().Elem().Size()
		}
		if r.sharing.reuse(r.variable, dst.Pointer(), size, size) {
			return true
		}
		r.warnReplaced(dst)
	}
	dst.Set(src)
	return false
}

// holdsMemory reports whether v itself has a slice or a map with something in it.
func holdsMemory(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return v.Len() > 0
	case reflect.Struct:
		for _, field := range v.Fields() {
			if holdsMemory(field) {
				return true
			}
		}
	default:
	}
	return false
}

func (r *Restorer) setStruct(p *plan, dst, src reflect.Value) {
	// Outer pointers come first. What lies behind one that has been replaced is in place already.
	replaced := func(index []int) bool {
		d, err := dst.FieldByIndexErr(index)
		return err != nil || d.Addr().Pointer() == src.FieldByIndex(index).Addr().Pointer()
	}
	for _, index := range p.embedded {
		if !replaced(index) {
			r.reuseTarget(dst.FieldByIndex(index), src.FieldByIndex(index))
		}
	}
	outer := r.field
	for i := range p.fields {
		if f := &p.fields[i]; !replaced(f.index) {
			r.field = f.name
			r.set(f.plan, f.of(dst), f.of(src))
		}
	}
	r.field = outer
}

func (r *Restorer) setSlice(p *plan, dst, src reflect.Value, quietly bool) {
	had := dst.Len()
	switch {
	case src.IsNil() || dst.IsNil() || !r.resize(dst, src.Len(), quietly):
		dst.Set(src)
	case p.elem.flat:
		// Memory that needs no change is not written, since it may be mapped read-only.
		if !bytes.Equal(sliceMemory(dst), sliceMemory(src)) {
			reflect.Copy(dst, src)
		}
	default:
		for i := range src.Len() {
			if i >= had {
				dst.Index(i).SetZero() // What lay beyond the slice's length is not the variable's.
			}
			r.set(p.elem, dst.Index(i), src.Index(i))
		}
	}
}

func (r *Restorer) setMap(p *plan, dst, src reflect.Value) {
	if !p.elem.leaf() {
		kept := reflect.New(p.elem.Type).Elem()
		for key, elem := range entries(p, src) {
			if old := dst.MapIndex(key); old.IsValid() {
				kept.Set(old)
				r.set(p.elem, kept, elem)
				src.SetMapIndex(key, kept)
			}
		}
	}
	dst.Clear()
	for key, elem := range entries(p, src) {
		dst.SetMapIndex(key, elem)
	}
}
