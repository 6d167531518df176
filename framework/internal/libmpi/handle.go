package libmpi

import (
	"sync"
	"sync/atomic"
)

// A Handle is the program's name for an object. Its top two bits are set if the program made the object,
// the next four give the object's kind, and the rest are its index in that kind's table.
type Handle int32

const (
	indexBits = 26
	indexMask = 1<<indexBits - 1
	made      = Handle(-1 << 30)
)

// A table turns the handles of one kind into objects. Looking one up takes no lock.
type table[T any] struct {
	noun  string
	null  Handle
	class class // It is the class of error for a bad handle.

	predefined [256]struct {
		handle Handle
		object *T
	}
	slots atomic.Pointer[[]atomic.Pointer[T]]

	mu     sync.Mutex
	used   int
	vacant []int
}

// predefinedIndex differs among the predefined handles of any one kind.
func predefinedIndex(h Handle) uint8 { return uint8(h) | uint8(h>>24)&0x80 }

// define adds a predefined object.
func (t *table[T]) define(h Handle, object *T) {
	entry := &t.predefined[predefinedIndex(h)]
	entry.handle, entry.object = h, object
}

// isPredefined reports whether a valid handle is one that the program cannot free.
func (h Handle) isPredefined() bool { return h&made != made }

// find returns a handle's object, or nil.
func (t *table[T]) find(h Handle) *T {
	if entry := &t.predefined[predefinedIndex(h)]; entry.handle == h {
		return entry.object
	}
	if slots := t.slots.Load(); h&^indexMask == made|t.null && slots != nil && int(h&indexMask) < len(*slots) {
		return (*slots)[h&indexMask].Load()
	}
	return nil
}

// lookup returns a handle's object, or an error.
func (t *table[T]) lookup(h Handle) (*T, error) {
	if object := t.find(h); object != nil {
		return object, nil
	}
	return nil, t.badHandle(h)
}

func (t *table[T]) badHandle(h Handle) error {
	if h == t.null {
		return errorf(t.class, "the %s is the null handle", t.noun)
	}
	return errorf(t.class, "%#x is no %s, or one that has been freed", uint32(h), t.noun)
}

// add returns a new handle for the object.
func (t *table[T]) add(object *T) Handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	index := t.used
	if n := len(t.vacant); n > 0 {
		index, t.vacant = t.vacant[n-1], t.vacant[:n-1]
	} else {
		t.used++
		t.grow()
	}
	(*t.slots.Load())[index].Store(object)
	return made | t.null | Handle(index)
}

func (t *table[T]) grow() {
	old := t.slots.Load()
	if old != nil && t.used <= len(*old) {
		return
	}
	slots := make([]atomic.Pointer[T], 2*t.used)
	for i := range t.used - 1 {
		slots[i].Store((*old)[i].Load())
	}
	t.slots.Store(&slots)
}

// remove ends a handle that add returned. The object lives for as long as anything else refers to it.
func (t *table[T]) remove(h Handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if index := int(h & indexMask); (*t.slots.Load())[index].Swap(nil) != nil {
		t.vacant = append(t.vacant, index)
	}
}

// An object is what communicators, datatypes, windows and files have in common.
type object struct {
	handle Handle

	mu         sync.Mutex // It guards the rest, and is never held during a callback.
	name       string
	errhandler *Errhandler // It is nil for the default.
	attributes []attribute
}

func (o *object) getName() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.name
}

func (o *object) setName(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.name = truncate(name, maxObjectName)
}

// truncate cuts text to fit a C array of the given size.
func truncate(text string, size int) string { return text[:min(len(text), size-1)] }
