package libmpi

import (
	"cmp"
	"slices"
	"sync"
	"unsafe"
)

// These keyvals are predefined. Fortran's name for each is one more, and asks for the value instead of its address.
const (
	keyTagUB         Handle = 0x64400001 // MPI_TAG_UB
	keyHost          Handle = 0x64400003 // MPI_HOST
	keyIO            Handle = 0x64400005 // MPI_IO
	keyWtimeIsGlobal Handle = 0x64400007 // MPI_WTIME_IS_GLOBAL
	keyUniverseSize  Handle = 0x64400009 // MPI_UNIVERSE_SIZE
	keyLastUsedCode  Handle = 0x6440000b // MPI_LASTUSEDCODE
	keyAppnum        Handle = 0x6440000d // MPI_APPNUM
	keyWinBase       Handle = 0x66000001 // MPI_WIN_BASE
	keyWinModel      Handle = 0x66000009 // MPI_WIN_MODEL
)

// A keyval names an attribute, and says what becomes of it when its object is copied or freed.
type keyval struct {
	handle       Handle
	kind         Handle // It is the null handle of the objects that it is for.
	copy, delete Pointer
	extra        Pointer
	// Another language's library calls its callbacks through these.
	copyProxy, deleteProxy Pointer
	// keyvalsMu guards these. The handle stays valid while an attribute uses it.
	freed bool
	uses  int
}

// A form says in which language an attribute is set or read. The numbers are those of MPICH's Fortran library.
type form int

const (
	asPointer form = 0 // C reads a value that was set in another form by its address.
	asInteger form = 1
	asInt32   form = 3
)

type attribute struct {
	handle Handle
	keyval *keyval // It is nil for a predefined one.
	form   form
	value  *int
}

var (
	keyvals   = table[keyval]{noun: "keyval", null: keyvalInvalid, class: errKeyval}
	keyvalsMu sync.Mutex

	// environment has the predefined attributes of every communicator.
	environment object
)

func createKeyval(kind Handle, copyFn, deleteFn Pointer, key Out, extra Pointer) {
	k := &keyval{kind: kind, copy: copyFn, delete: deleteFn, extra: extra}
	k.handle = keyvals.add(k)
	key.Set(int(k.handle))
}

func lookupKeyval(kind Handle, key int) (*keyval, error) {
	k, err := keyvals.lookup(Handle(key))
	switch {
	case isPredefinedKey(kind, Handle(key)):
		return nil, errorf(errKeyval, "a predefined attribute can only be read")
	case err == nil && k.kind != kind:
		return nil, errorf(errKeyval, "the keyval was made for another kind of object")
	}
	return k, err
}

func isPredefinedKey(kind, key Handle) bool {
	return kind == CommNull && keyTagUB <= key && key <= keyAppnum+1 ||
		kind == WinNull && keyWinBase <= key && key <= keyWinModel+1
}

// use counts an attribute that comes or goes.
func (k *keyval) use(change int) {
	keyvalsMu.Lock()
	defer keyvalsMu.Unlock()
	k.uses += change
	if k.freed && k.uses == 0 {
		keyvals.remove(k.handle)
	}
}

func freeKeyval(kind Handle, key Out) error {
	k, err := lookupKeyval(kind, key.get())
	if err != nil {
		return err
	}
	keyvalsMu.Lock()
	k.freed = true
	keyvalsMu.Unlock()
	k.use(0)
	key.Set(int(keyvalInvalid))
	return nil
}

// read returns the attribute's value as a language sees it.
func (a attribute) read(as form) Pointer {
	if as == asPointer && a.form != asPointer {
		return Pointer(unsafe.Pointer(a.value))
	}
	return Pointer(*a.value)
}

func (o *object) findAttribute(key Handle) (attribute, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(o.attributes, func(a attribute) bool { return a.handle == key }); i >= 0 {
		return o.attributes[i], true
	}
	return attribute{}, false
}

// predefine sets a predefined attribute.
func (o *object) predefine(key Handle, value int) {
	if a, ok := o.findAttribute(key); ok {
		*a.value = value
	} else if key == keyWinBase {
		o.attach(attribute{key, nil, asPointer, &value})
	} else {
		o.attach(attribute{key, nil, asInteger, &value})
	}
}

func (o *object) attach(a attribute) {
	if a.keyval != nil {
		a.keyval.use(1)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.attributes = append(o.attributes, a)
}

// detach runs an attribute's delete callback, and removes it unless that fails.
func (o *object) detach(a attribute) error {
	k := a.keyval
	var result uintptr
	switch {
	case k.delete == 0:
	case k.deleteProxy != 0:
		result = k.deleteProxy.call(uintptr(k.delete), uintptr(o.handle), uintptr(k.handle),
			uintptr(a.form), uintptr(*a.value), uintptr(k.extra))
	default:
		result = k.delete.call(uintptr(o.handle), uintptr(k.handle), uintptr(a.read(asPointer)), uintptr(k.extra))
	}
	if err := callbackError(result); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.Index(o.attributes, a); i >= 0 { // The callback may have removed it.
		o.attributes = slices.Delete(o.attributes, i, i+1)
		k.use(-1)
	}
	return nil
}

func (o *object) setAttribute(kind Handle, key int, value Pointer, as form) error {
	k, err := lookupKeyval(kind, key)
	if err != nil {
		return err
	}
	k.use(1)
	defer k.use(-1)
	if err := o.deleteAttribute(kind, key); err != nil {
		return err
	}
	if as == asInt32 {
		value = Pointer(int32(value))
	}
	o.attach(attribute{k.handle, k, as, new(int(value))})
	return nil
}

func (o *object) getAttribute(kind Handle, key int, value Pointer, flag Out, as form) error {
	if isPredefinedKey(kind, Handle(key)) {
		if key%2 == 0 {
			key, as = key-1, asInteger
		}
		if kind == CommNull {
			o = &environment
		}
	} else if _, err := lookupKeyval(kind, key); err != nil {
		return err
	}
	if value == 0 {
		return NullArgument("the place for the value")
	}
	a, found := o.findAttribute(Handle(key))
	if found {
		*At[Pointer](value) = a.read(as)
	}
	flag.SetBool(found)
	return nil
}

func (o *object) deleteAttribute(kind Handle, key int) error {
	if _, err := lookupKeyval(kind, key); err != nil {
		return err
	}
	if a, found := o.findAttribute(Handle(key)); found {
		return o.detach(a)
	}
	return nil
}

// ownAttributes returns the attributes that the program has set, oldest first.
func (o *object) ownAttributes() []attribute {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.attributes), func(a attribute) bool { return a.keyval == nil })
}

// deleteAttributes is for an object that is being freed, whose handle must still be valid. The newest goes first.
func (o *object) deleteAttributes() (err error) {
	for _, a := range slices.Backward(o.ownAttributes()) {
		if current, _ := o.findAttribute(a.handle); current == a {
			err = cmp.Or(err, o.detach(a))
		}
	}
	return err
}

// copyAttributes gives a duplicate, which has its handle already, the attributes that their keyvals choose.
// If it fails, the duplicate is left with none.
func (o *object) copyAttributes(duplicate *object) error {
	for _, a := range o.ownAttributes() {
		k := a.keyval
		var value int
		var keep int32
		var result uintptr
		switch {
		case k.copy == 0:
		case k.copyProxy != 0:
			result = k.copyProxy.call(uintptr(k.copy), uintptr(o.handle), uintptr(k.handle), uintptr(k.extra),
				uintptr(a.form), uintptr(*a.value), uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&keep)))
		default:
			result = k.copy.call(uintptr(o.handle), uintptr(k.handle), uintptr(k.extra),
				uintptr(a.read(asPointer)), uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&keep)))
			if Pointer(value) == a.read(asPointer) {
				value = *a.value
			} else {
				a.form = asPointer
			}
		}
		if err := callbackError(result); err != nil {
			return cmp.Or(err, duplicate.deleteAttributes())
		}
		if keep != 0 {
			duplicate.attach(attribute{k.handle, k, a.form, &value})
		}
	}
	return nil
}
