package value

import (
	"bytes"
	"reflect"
)

// A Restorer sets one variable. Where the variable owns its memory, it writes into that memory, so that
// the program's other references to it stay valid.
type Restorer struct {
	findings
	*ownership
	history History
	cyclic  bool
	moved   map[uintptr]bool // It has the origins of the references that may have moved.
}

// Warning says where the variable has had to be given new memory, or is "".
func (r *Restorer) Warning() string { return r.warning }

// Resize gives the slice that p points to n elements, whose values are for the caller to set.
func (r *Restorer) Resize(p any, n int) {
	if v := reflect.ValueOf(p).Elem(); !r.resize(v, n, true) {
		fit(v, n)
	}
}

// resize makes a slice n long where it is, and reports whether it could. root says that the slice is the
// variable itself. A slice is never shortened, since the saved one may have been cut from the end of an
// array that the program still reads, as a queue is.
func (r *Restorer) resize(v reflect.Value, n int, root bool) bool {
	size, length := v.Type().Elem().Size(), v.Len()
	owned := !r.moved[v.Pointer()] || length == n && (n == 0 || root && r.history.OwnsSlice)
	if owned && length <= n && n <= v.Cap() && r.claim(v.Pointer(), uintptr(length)*size, uintptr(n)*size) {
		v.SetLen(n)
		return true
	}
	switch {
	case length == 0 || size == 0 || root && r.history.AnyLength && length != n:
	case length == n:
		r.warnReplaced(v)
	default:
		r.warn("a slice of %d elements has been replaced by the saved one of %d, so views of it are stale", length, n)
	}
	return false
}

func (r *Restorer) warnReplaced(v reflect.Value) {
	switch {
	case !r.moved[v.Pointer()]:
		r.warn("memory that is shared otherwise than when it was saved has been replaced, so views of it are stale")
	case r.history.Unknown:
		r.warn("a %v has been given new memory, so views of it are stale; "+
			"the snapshot is of other ranks or an early release, and cannot tell whose the old memory is", v.Type())
	case v.Kind() == reflect.Pointer || v.Len() > 0:
		r.warn("a %v that was pointed elsewhere after Protect has come back as a copy of its target", v.Type())
	}
}

// Set makes *p equal to *saved, of which it may take parts.
func (r *Restorer) Set(p, saved any) {
	dst := reflect.ValueOf(p).Elem()
	if plan, src := planOf(dst.Type()), reflect.ValueOf(saved).Elem(); plan.kind == reflect.Slice && !plan.opaque() {
		r.setSlice(plan, dst, src, true)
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
		if !r.moved[dst.Pointer()] && r.claim(dst.Pointer(), size, size) {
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
	// Embedded pointers are handled outermost first. The fields behind a replaced one need no more setting.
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

func (r *Restorer) setSlice(p *plan, dst, src reflect.Value, root bool) {
	had := dst.Len()
	switch {
	case src.IsNil() || dst.IsNil() || !r.resize(dst, src.Len(), root):
		dst.Set(src)
	case p.elem.flat:
		// Memory that needs no change is not written, since it may be mapped read-only.
		if !bytes.Equal(SliceMemory(dst), SliceMemory(src)) {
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
