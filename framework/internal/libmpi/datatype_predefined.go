package libmpi

import "github.com/mca/mca/framework/internal/layout"

const typeByte Handle = 0x4c00010d // MPI_BYTE

// A typeKind tells apart the predefined datatypes that some call treats in its own way.
type typeKind uint8

const (
	kindOther    typeKind = iota
	kindDiscrete          // MPI_Compare_and_swap takes it.
	kindComplex           // It is aligned as each of its halves is.
)

// The second byte of each of these handles is the datatype's size.
var scalarTypes = []struct {
	name   string
	handle Handle
	kind   typeKind
}{
	{"MPI_SIGNED_CHAR", 0x4c000118, kindDiscrete},
	{"MPI_SHORT", 0x4c000203, kindDiscrete},
	{"MPI_INT", 0x4c000405, kindDiscrete},
	{"MPI_LONG", 0x4c000807, kindDiscrete},
	{"MPI_LONG_LONG_INT", 0x4c000809, kindDiscrete},
	{"MPI_INT8_T", 0x4c000137, kindDiscrete},
	{"MPI_INT16_T", 0x4c000238, kindDiscrete},
	{"MPI_INT32_T", 0x4c000439, kindDiscrete},
	{"MPI_INT64_T", 0x4c00083a, kindDiscrete},
	{"MPI_AINT", 0x4c000843, kindDiscrete},
	{"MPI_OFFSET", 0x4c000844, kindDiscrete},
	{"MPI_COUNT", 0x4c000845, kindDiscrete},
	{"MPI_INTEGER", 0x4c00041b, kindDiscrete},
	{"MPI_INTEGER1", 0x4c00012d, kindDiscrete},
	{"MPI_INTEGER2", 0x4c00022f, kindDiscrete},
	{"MPI_INTEGER4", 0x4c000430, kindDiscrete},
	{"MPI_INTEGER8", 0x4c000831, kindDiscrete},
	{"MPI_INTEGER16", 0x4c001032, kindDiscrete},
	{"MPI_UNSIGNED_CHAR", 0x4c000102, kindDiscrete},
	{"MPI_UNSIGNED_SHORT", 0x4c000204, kindDiscrete},
	{"MPI_UNSIGNED", 0x4c000406, kindDiscrete},
	{"MPI_UNSIGNED_LONG", 0x4c000808, kindDiscrete},
	{"MPI_UNSIGNED_LONG_LONG", 0x4c000819, kindDiscrete},
	{"MPI_UINT8_T", 0x4c00013b, kindDiscrete},
	{"MPI_UINT16_T", 0x4c00023c, kindDiscrete},
	{"MPI_UINT32_T", 0x4c00043d, kindDiscrete},
	{"MPI_UINT64_T", 0x4c00083e, kindDiscrete},
	{"MPI_FLOAT", 0x4c00040a, kindOther},
	{"MPI_DOUBLE", 0x4c00080b, kindOther},
	{"MPI_REAL", 0x4c00041c, kindOther},
	{"MPI_DOUBLE_PRECISION", 0x4c00081f, kindOther},
	{"MPIX_C_FLOAT16", 0x4c000246, kindOther},
	{"MPIX_BFLOAT16", 0x4c00024c, kindOther},
	{"MPI_REAL2", 0x4c000226, kindOther},
	{"MPI_REAL4", 0x4c000427, kindOther},
	{"MPI_REAL8", 0x4c000829, kindOther},
	{"MPI_REAL16", 0x4c00102b, kindOther},
	{"MPI_LONG_DOUBLE", 0x4c00100c, kindOther},
	{"MPI_C_FLOAT_COMPLEX", 0x4c000840, kindComplex},
	{"MPI_C_DOUBLE_COMPLEX", 0x4c001041, kindComplex},
	{"MPI_CXX_FLOAT_COMPLEX", 0x4c000834, kindComplex},
	{"MPI_CXX_DOUBLE_COMPLEX", 0x4c001035, kindComplex},
	{"MPI_COMPLEX", 0x4c00081e, kindComplex},
	{"MPI_DOUBLE_COMPLEX", 0x4c001022, kindComplex},
	{"MPI_COMPLEX4", 0x4c00042e, kindComplex},
	{"MPI_COMPLEX8", 0x4c000828, kindComplex},
	{"MPI_COMPLEX16", 0x4c00102a, kindComplex},
	{"MPI_COMPLEX32", 0x4c00202c, kindComplex},
	{"MPI_C_LONG_DOUBLE_COMPLEX", 0x4c002042, kindComplex},
	{"MPI_CXX_LONG_DOUBLE_COMPLEX", 0x4c002036, kindComplex},
	{"MPI_C_BOOL", 0x4c00013f, kindDiscrete},
	{"MPI_CXX_BOOL", 0x4c000133, kindDiscrete},
	{"MPI_LOGICAL", 0x4c00041d, kindDiscrete},
	{"MPI_LOGICAL1", 0x4c000147, kindDiscrete},
	{"MPI_LOGICAL2", 0x4c000248, kindDiscrete},
	{"MPI_LOGICAL4", 0x4c000449, kindDiscrete},
	{"MPI_LOGICAL8", 0x4c00084a, kindDiscrete},
	{"MPI_LOGICAL16", 0x4c00104b, kindDiscrete},
	{"MPI_BYTE", 0x4c00010d, kindDiscrete},
	{"MPI_CHAR", 0x4c000101, kindDiscrete},
	{"MPI_WCHAR", 0x4c00040e, kindDiscrete},
	{"MPI_CHARACTER", 0x4c00011a, kindDiscrete},
	{"MPI_PACKED", 0x4c00010f, kindOther},
	{"MPI_LB", 0x4c000010, kindOther},
	{"MPI_UB", 0x4c000011, kindOther},
}

// Each of these is a C struct of a value and an index.
var pairTypes = []struct {
	name         string
	handle       Handle
	value, index string
}{
	{"MPI_FLOAT_INT", 0x8c000000 - 1<<32, "MPI_FLOAT", "MPI_INT"},
	{"MPI_DOUBLE_INT", 0x8c000001 - 1<<32, "MPI_DOUBLE", "MPI_INT"},
	{"MPI_LONG_INT", 0x8c000002 - 1<<32, "MPI_LONG", "MPI_INT"},
	{"MPI_SHORT_INT", 0x8c000003 - 1<<32, "MPI_SHORT", "MPI_INT"},
	{"MPI_LONG_DOUBLE_INT", 0x8c000004 - 1<<32, "MPI_LONG_DOUBLE", "MPI_INT"},
	{"MPI_2INT", 0x4c000816, "MPI_INT", "MPI_INT"},
	{"MPI_2INTEGER", 0x4c000820, "MPI_INTEGER", "MPI_INTEGER"},
	{"MPI_2REAL", 0x4c000821, "MPI_REAL", "MPI_REAL"},
	{"MPI_2DOUBLE_PRECISION", 0x4c001023, "MPI_DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION"},
}

// predefinedTypes has the handle of each name.
var predefinedTypes = definePredefinedTypes()

func definePredefinedTypes() map[string]Handle {
	handles := map[string]Handle{}
	define := func(name string, h Handle, kind typeKind, t *Datatype) {
		t.name, t.handle, t.kind, t.basic, t.committed, t.recipe.combiner = name, h, kind, t, true, combinerNamed
		datatypes.define(h, t)
		handles[name] = h
	}
	for _, s := range scalarTypes {
		size := int(uint8(s.handle >> 8))
		m := typemap{layout: layout.Contiguous(size), ub: size, align: size}
		m.lbMarked, m.ubMarked = s.name == "MPI_LB", s.name == "MPI_UB"
		if s.kind == kindComplex {
			m.align /= 2
		}
		t := newDatatype(m, nil)
		t.elements = min(size, 1)
		define(s.name, s.handle, s.kind, t)
	}
	datatypes.find(handles["MPI_C_FLOAT_COMPLEX"]).name = "MPI_C_COMPLEX" // They are synonyms.
	for _, p := range pairTypes {
		value, index := datatypes.find(handles[p.value]), datatypes.find(handles[p.index])
		var both union
		both.add(value.typemap)
		both.add(index.shift(max(value.size, index.align)))
		define(p.name, p.handle, kindOther, newDatatype(both.result().padded(), []part{{1, value}, {1, index}}))
	}
	return handles
}

func predefinedType(name string) *Datatype { return datatypes.find(predefinedTypes[name]) }
