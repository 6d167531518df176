package libmpi

// A Datatype describes where one element's bytes lie, and what they hold.
type Datatype struct {
	object
	typemap
	size, extent int
	committed    bool
	contiguous   bool // Any number of elements are one run of bytes, which starts at their address.

	parts    []part    // They are its signature. A scalar has none.
	elements int       // It counts the scalars in the signature.
	basic    *Datatype // It is the predefined datatype that all the data has, or nil if there is no such one.
	kind     typeKind  // Only a predefined datatype has one.
	recipe   recipe
}

// A part of a signature is some copies of another datatype's.
type part struct {
	count int
	of    *Datatype
}

var datatypes = table[Datatype]{noun: "datatype", null: datatypeNull, class: errType}

// LookupDatatype returns a handle's datatype.
func LookupDatatype(h Handle) (*Datatype, error) { return datatypes.lookup(h) }

// newDatatype returns a datatype that has no handle yet. None of the parts may be empty.
func newDatatype(m typemap, parts []part) *Datatype {
	t := &Datatype{typemap: m, size: m.layout.Size(), extent: m.ub - m.lb, parts: parts}
	low, _ := m.layout.Bounds()
	t.contiguous = t.size == 0 || m.layout.Dense() && low == 0 && t.extent == t.size
	for i, p := range parts {
		t.elements += p.count * p.of.elements
		if i == 0 {
			t.basic = p.of.basic
		} else if t.basic != p.of.basic {
			t.basic = nil
		}
	}
	return t
}

// derive returns a datatype whose data is all copies of t's.
func (t *Datatype) derive(m typemap) *Datatype {
	if m.layout.Size() == 0 {
		return newDatatype(m, nil)
	}
	return newDatatype(m, []part{{m.layout.Size() / t.size, t}})
}

// publish gives the program a datatype that a constructor has made.
func (t *Datatype) publish(r recipe) (Handle, error) {
	if !t.layout.Valid() || max(t.lb, t.ub) >= tooFar/2 || min(t.lb, t.ub) <= -tooFar/2 {
		return 0, errorf(errArg, "the datatype would span more bytes than an address can count")
	}
	t.recipe = r
	t.handle = datatypes.add(t)
	return t.handle, nil
}

// isPermanent reports whether the program cannot free the datatype.
func (t *Datatype) isPermanent() bool {
	c := t.recipe.combiner
	return c == combinerNamed || c == combinerF90Real || c == combinerF90Complex || c == combinerF90Integer
}

// newHandle gives the program a handle for t or for a copy of it, which stays valid when others are freed.
func (t *Datatype) newHandle() Handle {
	if t.isPermanent() {
		return t.handle
	}
	c := newDatatype(t.typemap, t.parts)
	c.committed, c.recipe = t.committed, t.recipe
	c.handle = datatypes.add(c)
	return c.handle
}

// TypeCommit is MPI_Type_commit.
func TypeCommit(datatype *Handle) error {
	t, err := datatypes.lookup(*datatype)
	if err == nil && !t.committed {
		t.committed = true
	}
	return err
}

// TypeFree is MPI_Type_free.
func TypeFree(datatype *Handle) error {
	t, err := datatypes.lookup(*datatype)
	if err != nil {
		return err
	}
	if t.isPermanent() {
		return errorf(errType, "a predefined datatype cannot be freed")
	}
	if err := t.deleteAttributes(); err != nil {
		return err
	}
	datatypes.remove(*datatype)
	*datatype = datatypeNull
	return nil
}

// TypeDup is MPI_Type_dup.
func TypeDup(t *Datatype, newtype *Handle) (err error) {
	dup := t.derive(t.typemap)
	dup.committed = t.committed
	if *newtype, err = dup.publish(recipe{combiner: combinerDup, types: []*Datatype{t}}); err != nil {
		return err
	}
	if err = t.copyAttributes(&dup.object); err != nil {
		datatypes.remove(dup.handle)
		*newtype = datatypeNull
	}
	return err
}

// TypeSize is MPI_Type_size.
func TypeSize(t *Datatype) (size int) { return t.size }

// TypeGetExtent is MPI_Type_get_extent.
func TypeGetExtent(t *Datatype) (lb, extent int) { return t.lb, t.extent }

// TypeGetTrueExtent is MPI_Type_get_true_extent.
func TypeGetTrueExtent(t *Datatype) (lb, extent int) {
	low, high := t.layout.Bounds()
	return low, high - low
}

// TypeExtent is MPI_Type_extent.
func TypeExtent(t *Datatype) (extent int) { return t.extent }

// TypeLb is MPI_Type_lb.
func TypeLb(t *Datatype) (lb int) { return t.lb }

// TypeUb is MPI_Type_ub.
func TypeUb(t *Datatype) (ub int) { return t.ub }

// TypeSetName is MPI_Type_set_name.
func TypeSetName(t *Datatype, name string) { t.setName(name) }

// TypeGetName is MPI_Type_get_name.
func TypeGetName(t *Datatype) (name string) { return t.getName() }

// GetAddress is MPI_Get_address.
func GetAddress(location Pointer) (address int) { return int(location) }
