package libmpi

import "github.com/mca/mca/framework/internal/layout"

// A Datatype describes where one element's bytes lie.
type Datatype struct {
	object
	layout       layout.Layout
	size, extent int
	committed    bool
	contiguous   bool // Any number of elements are one run of bytes, which starts at their address.
}

var datatypes = table[Datatype]{noun: "datatype", null: datatypeNull, class: errType}

// LookupDatatype returns a handle's datatype.
func LookupDatatype(h Handle) (*Datatype, error) { return datatypes.lookup(h) }

const typeByte Handle = 0x4c00010d // MPI_BYTE

// The second byte of each of these handles is the datatype's size.
var predefinedTypes = map[string]Handle{
	"MPI_CHAR":                    0x4c000101,
	"MPI_UNSIGNED_CHAR":           0x4c000102,
	"MPI_SHORT":                   0x4c000203,
	"MPI_UNSIGNED_SHORT":          0x4c000204,
	"MPI_INT":                     0x4c000405,
	"MPI_UNSIGNED":                0x4c000406,
	"MPI_LONG":                    0x4c000807,
	"MPI_UNSIGNED_LONG":           0x4c000808,
	"MPI_LONG_LONG_INT":           0x4c000809,
	"MPI_FLOAT":                   0x4c00040a,
	"MPI_DOUBLE":                  0x4c00080b,
	"MPI_LONG_DOUBLE":             0x4c00100c,
	"MPI_BYTE":                    0x4c00010d,
	"MPI_WCHAR":                   0x4c00040e,
	"MPI_PACKED":                  0x4c00010f,
	"MPI_LB":                      0x4c000010,
	"MPI_UB":                      0x4c000011,
	"MPI_2INT":                    0x4c000816,
	"MPI_SIGNED_CHAR":             0x4c000118,
	"MPI_UNSIGNED_LONG_LONG":      0x4c000819,
	"MPI_CHARACTER":               0x4c00011a,
	"MPI_INTEGER":                 0x4c00041b,
	"MPI_REAL":                    0x4c00041c,
	"MPI_LOGICAL":                 0x4c00041d,
	"MPI_COMPLEX":                 0x4c00081e,
	"MPI_DOUBLE_PRECISION":        0x4c00081f,
	"MPI_2INTEGER":                0x4c000820,
	"MPI_2REAL":                   0x4c000821,
	"MPI_DOUBLE_COMPLEX":          0x4c001022,
	"MPI_2DOUBLE_PRECISION":       0x4c001023,
	"MPI_2COMPLEX":                0x4c001024,
	"MPI_2DOUBLE_COMPLEX":         0x4c002025,
	"MPI_REAL2":                   0x4c000226,
	"MPI_REAL4":                   0x4c000427,
	"MPI_COMPLEX8":                0x4c000828,
	"MPI_REAL8":                   0x4c000829,
	"MPI_COMPLEX16":               0x4c00102a,
	"MPI_REAL16":                  0x4c00102b,
	"MPI_COMPLEX32":               0x4c00202c,
	"MPI_INTEGER1":                0x4c00012d,
	"MPI_COMPLEX4":                0x4c00042e,
	"MPI_INTEGER2":                0x4c00022f,
	"MPI_INTEGER4":                0x4c000430,
	"MPI_INTEGER8":                0x4c000831,
	"MPI_INTEGER16":               0x4c001032,
	"MPI_CXX_BOOL":                0x4c000133,
	"MPI_CXX_FLOAT_COMPLEX":       0x4c000834,
	"MPI_CXX_DOUBLE_COMPLEX":      0x4c001035,
	"MPI_CXX_LONG_DOUBLE_COMPLEX": 0x4c002036,
	"MPI_INT8_T":                  0x4c000137,
	"MPI_INT16_T":                 0x4c000238,
	"MPI_INT32_T":                 0x4c000439,
	"MPI_INT64_T":                 0x4c00083a,
	"MPI_UINT8_T":                 0x4c00013b,
	"MPI_UINT16_T":                0x4c00023c,
	"MPI_UINT32_T":                0x4c00043d,
	"MPI_UINT64_T":                0x4c00083e,
	"MPI_C_BOOL":                  0x4c00013f,
	"MPI_C_FLOAT_COMPLEX":         0x4c000840,
	"MPI_C_DOUBLE_COMPLEX":        0x4c001041,
	"MPI_C_LONG_DOUBLE_COMPLEX":   0x4c002042,
	"MPI_AINT":                    0x4c000843,
	"MPI_OFFSET":                  0x4c000844,
	"MPI_COUNT":                   0x4c000845,
	"MPI_LOGICAL1":                0x4c000147,
	"MPI_LOGICAL2":                0x4c000248,
	"MPI_LOGICAL4":                0x4c000449,
	"MPI_LOGICAL8":                0x4c00084a,
	"MPI_LOGICAL16":               0x4c00104b,
}

func init() {
	for name, h := range predefinedTypes {
		size := int(uint8(h >> 8))
		t := &Datatype{layout: layout.Contiguous(size), size: size, extent: size, committed: true, contiguous: true}
		t.handle, t.name = h, name
		datatypes.define(h, t)
	}
}
