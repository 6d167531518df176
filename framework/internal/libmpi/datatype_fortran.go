package libmpi

import (
	"fmt"
	"sync"
)

const (
	typeclassReal    = 1 // MPI_TYPECLASS_REAL
	typeclassInteger = 2 // MPI_TYPECLASS_INTEGER
	typeclassComplex = 3 // MPI_TYPECLASS_COMPLEX
)

// TypeMatchSize is MPI_Type_match_size.
func TypeMatchSize(typeclass, size int) (datatype Handle, err error) {
	prefixes := map[int]string{
		typeclassReal: "MPI_REAL", typeclassInteger: "MPI_INTEGER", typeclassComplex: "MPI_COMPLEX",
	}
	datatype, ok := predefinedTypes[fmt.Sprint(prefixes[typeclass], size)]
	if !ok {
		return 0, errorf(errArg, "no datatype of the class %d has %d bytes", typeclass, size)
	}
	return datatype, nil
}

// A fortranKind is a datatype, with the decimal digits and the range of exponents that it can hold.
type fortranKind struct {
	name             string
	precision, reach int
}

// TypeCreateF90Integer is MPI_Type_create_f90_integer.
func TypeCreateF90Integer(reach int) (newtype Handle, err error) {
	return selectKind(recipe{combiner: combinerF90Integer, args: []argument{ints(reach)}}, undefined, reach,
		[]fortranKind{{"MPI_INTEGER1", 0, 2}, {"MPI_INTEGER2", 0, 4}, {"MPI_INTEGER4", 0, 9}, {"MPI_INTEGER8", 0, 18}})
}

// TypeCreateF90Real is MPI_Type_create_f90_real.
func TypeCreateF90Real(precision, reach int) (newtype Handle, err error) {
	return selectKind(recipe{combiner: combinerF90Real, args: []argument{ints(precision, reach)}}, precision, reach,
		[]fortranKind{{"MPI_REAL4", 6, 37}, {"MPI_REAL8", 15, 307}})
}

// TypeCreateF90Complex is MPI_Type_create_f90_complex.
func TypeCreateF90Complex(precision, reach int) (newtype Handle, err error) {
	return selectKind(recipe{combiner: combinerF90Complex, args: []argument{ints(precision, reach)}}, precision, reach,
		[]fortranKind{{"MPI_COMPLEX8", 6, 37}, {"MPI_COMPLEX16", 15, 307}})
}

// selectedKinds makes the same call give the same handle, since the program cannot free these datatypes.
var selectedKinds = struct {
	sync.Mutex
	handles map[[3]int]Handle
}{handles: map[[3]int]Handle{}}

// selectKind returns a datatype for the first of the kinds that is enough. MPI_UNDEFINED is negative, and asks nothing.
func selectKind(r recipe, precision, reach int, kinds []fortranKind) (h Handle, err error) {
	selectedKinds.Lock()
	defer selectedKinds.Unlock()
	key := [3]int{int(r.combiner), precision, reach}
	if h, ok := selectedKinds.handles[key]; ok {
		return h, nil
	}
	for _, kind := range kinds {
		if precision <= kind.precision && reach <= kind.reach {
			old := predefinedType(kind.name)
			t := old.derive(old.typemap)
			t.committed = true
			h, err = t.publish(r)
			selectedKinds.handles[key] = h
			return h, err
		}
	}
	return 0, errorf(errArg, "no datatype has so large a precision or range")
}
