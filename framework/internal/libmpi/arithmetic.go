package libmpi

import (
	"reflect"
	"runtime"

	"github.com/x448/float16"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/mpi"
)

// An arithmetic is what the predefined operators do to one predefined datatype. They are package mpi's where it
// has them, so a reduction gives the same bits in C as in Go.
type arithmetic struct {
	ops  opTable
	elem reflect.Type // It is nil if Go has no such type.
}

// An opTable is indexed by the low byte of an operator's handle. It has nil for an operator that does not apply.
type opTable [opNoOp&0xff + 1]coll.Op

func newArithmetic(elem reflect.Type, ops map[Handle]coll.Op) *arithmetic {
	a := &arithmetic{elem: elem}
	for h, op := range ops {
		a.ops[uint8(h)] = op
	}
	return a
}

// arithmetics is indexed as the table of predefined datatypes is.
var arithmetics [256]*arithmetic

// arithmetic returns nil if no predefined operator applies to the datatype.
func (t *Datatype) arithmetic() *arithmetic {
	if t.basic == nil {
		return nil
	}
	return arithmetics[predefinedIndex(t.basic.handle)]
}

// goArithmetic returns nil unless the datatype is a predefined one that Go has too. Such a one is contiguous.
func (t *Datatype) goArithmetic() *arithmetic {
	if a := t.arithmetic(); t == t.basic && a != nil && a.elem != nil {
		return a
	}
	return nil
}

func init() {
	char := integers[int8]()
	if runtime.GOARCH == "arm64" {
		char = integers[uint8]()
	}
	for a, names := range map[*arithmetic][]string{
		char:               {"CHAR"},
		integers[int8]():   {"SIGNED_CHAR", "INT8_T", "INTEGER1", "CHARACTER"},
		integers[int16]():  {"SHORT", "INT16_T", "INTEGER2"},
		integers[int32]():  {"INT", "INT32_T", "INTEGER", "INTEGER4", "WCHAR"},
		integers[int64]():  {"LONG", "LONG_LONG_INT", "INT64_T", "INTEGER8", "AINT", "OFFSET", "COUNT"},
		integers[uint8]():  {"UNSIGNED_CHAR", "UINT8_T", "BYTE"},
		integers[uint16](): {"UNSIGNED_SHORT", "UINT16_T"},
		integers[uint32](): {"UNSIGNED", "UINT32_T"},
		integers[uint64](): {"UNSIGNED_LONG", "UNSIGNED_LONG_LONG", "UINT64_T"},

		logicals[int8]():  {"C_BOOL", "CXX_BOOL", "LOGICAL1"},
		logicals[int16](): {"LOGICAL2"},
		logicals[int32](): {"LOGICAL", "LOGICAL4"},
		logicals[int64](): {"LOGICAL8"},

		floats[float32]():       {"FLOAT", "REAL", "REAL4"},
		floats[float64]():       {"DOUBLE", "DOUBLE_PRECISION", "REAL8"},
		complexes[complex64]():  {"C_FLOAT_COMPLEX", "CXX_FLOAT_COMPLEX", "COMPLEX", "COMPLEX8"},
		complexes[complex128](): {"C_DOUBLE_COMPLEX", "CXX_DOUBLE_COMPLEX", "DOUBLE_COMPLEX", "COMPLEX16"},

		pairs[int16, int32]():     {"SHORT_INT"},
		pairs[int32, int32]():     {"2INT", "2INTEGER"},
		pairs[int64, int32]():     {"LONG_INT"},
		pairs[float32, int32]():   {"FLOAT_INT"},
		pairs[float64, int32]():   {"DOUBLE_INT"},
		pairs[float32, float32](): {"2REAL"},
		pairs[float64, float64](): {"2DOUBLE_PRECISION"},

		inC(longDouble, opMax, opMin, opSum, opProd): {"LONG_DOUBLE"},
		inC(longDoubleComplex, opSum, opProd):        {"C_LONG_DOUBLE_COMPLEX", "CXX_LONG_DOUBLE_COMPLEX"},
		inC(longDoubleInt, opMinloc, opMaxloc):       {"LONG_DOUBLE_INT"},
		inC(real16, opMax, opMin, opSum, opProd):     {"REAL16"},
		inC(complex32, opSum, opProd):                {"COMPLEX32"},
		inC(integer16, opMax, opMin, opSum, opProd):  {"INTEGER16"},
	} {
		for _, name := range names {
			arithmetics[predefinedIndex(predefinedTypes["MPI_"+name])] = a
		}
	}
	for _, name := range []string{"MPI_REAL2", "MPIX_C_FLOAT16"} {
		arithmetics[predefinedIndex(predefinedTypes[name])] = halves()
	}
}

// A typedOp is an operator of package mpi on bytes.
type typedOp[T any] mpi.Op[T]

func (op typedOp[T]) Apply(dst, a, b []byte) {
	if len(dst) > 0 {
		op(codec.Elements[T](dst), codec.Elements[T](a), codec.Elements[T](b))
	}
}

func integers[T mpi.Integer]() *arithmetic {
	a := logicals[T]()
	for h, op := range map[Handle]typedOp[T]{
		opMax: mpi.Max[T], opMin: mpi.Min[T], opSum: mpi.Sum[T], opProd: mpi.Prod[T],
		opBand: mpi.And[T], opBor: mpi.Or[T], opBxor: mpi.Xor[T],
	} {
		a.ops[uint8(h)] = op
	}
	return a
}

func logicals[T mpi.Integer]() *arithmetic {
	return newArithmetic(reflect.TypeFor[T](), map[Handle]coll.Op{
		opLand: logical[T](func(a, b bool) bool { return a && b }),
		opLor:  logical[T](func(a, b bool) bool { return a || b }),
		opLxor: logical[T](func(a, b bool) bool { return a != b }),
	})
}

// logical takes any number but 0 as true, and gives 1 for it.
func logical[T mpi.Integer](f func(a, b bool) bool) typedOp[T] {
	return func(dst, a, b []T) {
		for i := range dst {
			if f(a[i] != 0, b[i] != 0) {
				dst[i] = 1
			} else {
				dst[i] = 0
			}
		}
	}
}

func floats[T float32 | float64]() *arithmetic {
	return newArithmetic(reflect.TypeFor[T](), map[Handle]coll.Op{
		opMax: typedOp[T](mpi.Max[T]), opMin: typedOp[T](mpi.Min[T]),
		opSum: typedOp[T](mpi.Sum[T]), opProd: typedOp[T](mpi.Prod[T]),
	})
}

func halves() *arithmetic {
	return newArithmetic(nil, map[Handle]coll.Op{
		opMax:  half(func(a, b float32) float32 { return max(a, b) }),
		opMin:  half(func(a, b float32) float32 { return min(a, b) }),
		opSum:  half(func(a, b float32) float32 { return a + b }),
		opProd: half(func(a, b float32) float32 { return a * b }),
	})
}

// half does the arithmetic of 16-bit floats in 32 bits, which are enough to give the same rounding.
func half(f func(a, b float32) float32) typedOp[float16.Float16] {
	return func(dst, a, b []float16.Float16) {
		for i := range dst {
			dst[i] = float16.Fromfloat32(f(a[i].Float32(), b[i].Float32()))
		}
	}
}

func complexes[T complex64 | complex128]() *arithmetic {
	return newArithmetic(reflect.TypeFor[T](), map[Handle]coll.Op{
		opSum: typedOp[T](mpi.Sum[T]), opProd: typedOp[T](mpi.Prod[T]),
	})
}

func pairs[V, I mpi.Number]() *arithmetic {
	return newArithmetic(nil, map[Handle]coll.Op{
		opMinloc: locOp[V, I](mpi.MinLoc[V]), opMaxloc: locOp[V, I](mpi.MaxLoc[V]),
	})
}

// A locOp is MinLoc or MaxLoc on pairs of a value and an index, with no padding between them.
type locOp[V, I mpi.Number] mpi.Op[mpi.Loc[V]]

// Apply copies the winning pair whole, since the index of MPI_2REAL need not be an integer. The operator is told only
// which index is the lesser.
func (op locOp[V, I]) Apply(dst, a, b []byte) {
	valueSize, size := codec.SizeOf[V](), codec.SizeOf[V]()+codec.SizeOf[I]()
	locs := make([]mpi.Loc[V], 2)
	for at := 0; at < len(dst); at += size {
		both := [2][]byte{a[at:][:size], b[at:][:size]}
		if codec.Elements[I](both[1][valueSize:])[0] < codec.Elements[I](both[0][valueSize:])[0] {
			both[0], both[1] = both[1], both[0]
		}
		for i, pair := range both {
			locs[i] = mpi.Loc[V]{Value: codec.Elements[V](pair)[0], Index: i}
		}
		op(locs[:1], locs[:1], locs[1:])
		copy(dst[at:], both[locs[0].Index])
	}
}

// A cType is a number type that Go lacks. The values are those of the enumeration in the shell's wide.c.
type cType uintptr

const (
	longDouble cType = iota
	longDoubleComplex
	longDoubleInt
	real16
	complex32
	integer16
)

func inC(t cType, ops ...Handle) *arithmetic {
	a := new(arithmetic)
	for _, op := range ops {
		a.ops[uint8(op)] = &cOp{t, op}
	}
	return a
}

// A cOp has the shell do the arithmetic. That calls nothing of the program's, so any thread may.
type cOp struct {
	cType
	op Handle
}

func (op *cOp) Apply(dst, a, b []byte) {
	shell.combine.call(uintptr(op.cType), uintptr(uint8(op.op)),
		uintptr(addressOf(dst)), uintptr(addressOf(a)), uintptr(addressOf(b)), uintptr(len(dst)))
	runtime.KeepAlive([...][]byte{dst, a, b})
}
