package libmpi

import "github.com/mca/mca/framework/internal/layout"

const typeByte Handle = 0x4c00010d // MPI_BYTE

// A typeKind says what a predefined datatype holds. With the size, it is all that an operator needs to know.
type typeKind uint8

const (
	kindOther typeKind = iota
	kindSigned
	kindUnsigned
	kindFloat // It has one of IEEE's formats.
	kindLongDouble
	kindComplex
	kindLongComplex
	kindBool
	kindLogical // It is Fortran's.
	kindByte
	kindText
	kindPair
)

// The second byte of each of these handles is the datatype's size.
var scalarTypes = []struct {
	name   string
	handle Handle
	kind   typeKind
}{
	{"MPI_SIGNED_CHAR", 0x4c000118, kindSigned},
	{"MPI_SHORT", 0x4c000203, kindSigned},
	{"MPI_INT", 0x4c000405, kindSigned},
	{"MPI_LONG", 0x4c000807, kindSigned},
	{"MPI_LONG_LONG_INT", 0x4c000809, kindSigned},
	{"MPI_INT8_T", 0x4c000137, kindSigned},
	{"MPI_INT16_T", 0x4c000238, kindSigned},
	{"MPI_INT32_T", 0x4c000439, kindSigned},
	{"MPI_INT64_T", 0x4c00083a, kindSigned},
	{"MPI_AINT", 0x4c000843, kindSigned},
	{"MPI_OFFSET", 0x4c000844, kindSigned},
	{"MPI_COUNT", 0x4c000845, kindSigned},
	{"MPI_INTEGER", 0x4c00041b, kindSigned},
	{"MPI_INTEGER1", 0x4c00012d, kindSigned},
	{"MPI_INTEGER2", 0x4c00022f, kindSigned},
	{"MPI_INTEGER4", 0x4c000430, kindSigned},
	{"MPI_INTEGER8", 0x4c000831, kindSigned},
	{"MPI_INTEGER16", 0x4c001032, kindSigned},
	{"MPI_UNSIGNED_CHAR", 0x4c000102, kindUnsigned},
	{"MPI_UNSIGNED_SHORT", 0x4c000204, kindUnsigned},
	{"MPI_UNSIGNED", 0x4c000406, kindUnsigned},
	{"MPI_UNSIGNED_LONG", 0x4c000808, kindUnsigned},
	{"MPI_UNSIGNED_LONG_LONG", 0x4c000819, kindUnsigned},
	{"MPI_UINT8_T", 0x4c00013b, kindUnsigned},
	{"MPI_UINT16_T", 0x4c00023c, kindUnsigned},
	{"MPI_UINT32_T", 0x4c00043d, kindUnsigned},
	{"MPI_UINT64_T", 0x4c00083e, kindUnsigned},
	{"MPI_FLOAT", 0x4c00040a, kindFloat},
	{"MPI_DOUBLE", 0x4c00080b, kindFloat},
	{"MPI_REAL", 0x4c00041c, kindFloat},
	{"MPI_DOUBLE_PRECISION", 0x4c00081f, kindFloat},
	{"MPI_REAL2", 0x4c000226, kindFloat},
	{"MPI_REAL4", 0x4c000427, kindFloat},
	{"MPI_REAL8", 0x4c000829, kindFloat},
	{"MPI_REAL16", 0x4c00102b, kindFloat},
	{"MPI_LONG_DOUBLE", 0x4c00100c, kindLongDouble},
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
	{"MPI_C_LONG_DOUBLE_COMPLEX", 0x4c002042, kindLongComplex},
	{"MPI_CXX_LONG_DOUBLE_COMPLEX", 0x4c002036, kindLongComplex},
	{"MPI_C_BOOL", 0x4c00013f, kindBool},
	{"MPI_CXX_BOOL", 0x4c000133, kindBool},
	{"MPI_LOGICAL", 0x4c00041d, kindLogical},
	{"MPI_LOGICAL1", 0x4c000147, kindLogical},
	{"MPI_LOGICAL2", 0x4c000248, kindLogical},
	{"MPI_LOGICAL4", 0x4c000449, kindLogical},
	{"MPI_LOGICAL8", 0x4c00084a, kindLogical},
	{"MPI_LOGICAL16", 0x4c00104b, kindLogical},
	{"MPI_BYTE", 0x4c00010d, kindByte},
	{"MPI_CHAR", 0x4c000101, kindText},
	{"MPI_WCHAR", 0x4c00040e, kindText},
	{"MPI_CHARACTER", 0x4c00011a, kindText},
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
		if s.kind == kindComplex || s.kind == kindLongComplex {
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
		define(p.name, p.handle, kindPair, newDatatype(both.result().padded(), []part{{1, value}, {1, index}}))
	}
	return handles
}

func predefinedType(name string) *Datatype { return datatypes.find(predefinedTypes[name]) }
