package libmpi

import (
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/layout"
)

// An Op is a reduction operator.
type Op struct {
	handle   Handle // The handle and the name are set if the operator is predefined, and the function if it is not.
	name     string
	function Pointer
	commutes bool
	state    *Pointer // It is nil unless the function is an MPIX_User_function_x, which takes it.
}

const (
	opNull    Handle = 0x18000000 // MPI_OP_NULL
	opMax     Handle = 0x58000001 // MPI_MAX
	opMin     Handle = 0x58000002 // MPI_MIN
	opSum     Handle = 0x58000003 // MPI_SUM
	opProd    Handle = 0x58000004 // MPI_PROD
	opLand    Handle = 0x58000005 // MPI_LAND
	opBand    Handle = 0x58000006 // MPI_BAND
	opLor     Handle = 0x58000007 // MPI_LOR
	opBor     Handle = 0x58000008 // MPI_BOR
	opLxor    Handle = 0x58000009 // MPI_LXOR
	opBxor    Handle = 0x5800000a // MPI_BXOR
	opMinloc  Handle = 0x5800000b // MPI_MINLOC
	opMaxloc  Handle = 0x5800000c // MPI_MAXLOC
	opReplace Handle = 0x5800000d // MPI_REPLACE
	opNoOp    Handle = 0x5800000e // MPI_NO_OP
)

var ops = table[Op]{noun: "operator", null: opNull, class: errOp}

func init() {
	for h, name := range map[Handle]string{
		opMax: "MPI_MAX", opMin: "MPI_MIN", opSum: "MPI_SUM", opProd: "MPI_PROD", opLand: "MPI_LAND",
		opBand: "MPI_BAND", opLor: "MPI_LOR", opBor: "MPI_BOR", opLxor: "MPI_LXOR", opBxor: "MPI_BXOR",
		opMinloc: "MPI_MINLOC", opMaxloc: "MPI_MAXLOC", opReplace: "MPI_REPLACE", opNoOp: "MPI_NO_OP",
	} {
		ops.define(h, &Op{handle: h, name: name, commutes: h != opReplace && h != opNoOp})
	}
}

// LookupOp returns a handle's operator.
func LookupOp(h Handle) (*Op, error) { return ops.lookup(h) }

// OpCreate is MPI_Op_create.
func OpCreate(function Pointer, commute bool) (op Handle, err error) {
	if function == 0 {
		return 0, NullArgument("the function")
	}
	return ops.add(&Op{function: function, commutes: commute}), nil
}

// OpCreateC is MPI_Op_create_c.
func OpCreateC(function Pointer, commute bool) (op Handle, err error) {
	return OpCreate(function, commute)
}

// MPIXOpCreateX is MPIX_Op_create_x. MPICH's libraries for Fortran and C++ call it. The state is never destroyed,
// since a collective that is under way may need it after MPI_Op_free.
func MPIXOpCreateX(function, _ Pointer, commute bool, state Pointer) (op Handle, err error) {
	if op, err = OpCreate(function, commute); err == nil {
		ops.find(op).state = &state
	}
	return op, err
}

// OpFree is MPI_Op_free.
func OpFree(op *Handle) error {
	found, err := ops.lookup(*op)
	if err != nil {
		return err
	}
	if op.isPredefined() {
		return errorf(errOp, "%s is predefined, and cannot be freed", found.name)
	}
	ops.remove(*op)
	*op = opNull
	return nil
}

// OpCommutative is MPI_Op_commutative.
func OpCommutative(op *Op) (commute bool) { return op.commutes }

// on returns the operator for packed elements of a datatype.
func (op *Op) on(t *Datatype) (coll.Op, error) {
	if op.function != 0 {
		return &userOp{op, t}, nil
	}
	if arithmetic := t.arithmetic(); arithmetic != nil && arithmetic.ops[uint8(op.handle)] != nil {
		return arithmetic.ops[uint8(op.handle)], nil
	}
	if t.basic != nil {
		return nil, errorf(errOp, "%s does not apply to %s", op.name, t.basic.getName())
	}
	return nil, errorf(errOp, "%s applies only to a datatype whose elements are all of one predefined type", op.name)
}

// A userOp is the program's function on one datatype. It is a comm.BoundOp.
type userOp struct {
	*Op
	datatype *Datatype
}

func (*userOp) Allowed() bool { return onProgramThread() }

func (op *userOp) Apply(dst, a, b []byte) {
	if len(dst) == 0 {
		return
	}
	// The function overwrites its second operand.
	result := dst
	switch {
	case comm.SameStart(dst, a):
		result = slices.Clone(b)
	case !comm.SameStart(dst, b):
		copy(dst, b)
	}
	count := len(dst) / op.datatype.size
	if op.datatype.contiguous {
		op.call(addressOf(a), addressOf(result), count)
	} else {
		inOrigin, in := op.unpacked(a, count)
		inoutOrigin, inout := op.unpacked(result, count)
		op.call(inOrigin, inoutOrigin, count)
		runtime.KeepAlive(in.Span())
		inout.Pack(result, 0)
	}
	runtime.KeepAlive(a)
	if !comm.SameStart(dst, result) {
		copy(dst, result)
	}
}

// unpacked lays packed elements out as the datatype says, in a new buffer that the caller must keep alive.
// The origin may lie outside that memory, so it must never become a Go pointer.
func (op *userOp) unpacked(packed []byte, count int) (origin Pointer, data layout.Buffer) {
	const alignment = 64 // The origin is aligned for any C type.
	t := op.datatype
	all := t.layout.Repeat(count, t.extent)
	low, high := all.Bounds()
	// The function may copy whole structs, with the padding after their last field.
	memory := make([]byte, high-low+max(t.extent, 0)+alignment)
	origin = addressOf(memory).add(alignment-1-low) &^ (alignment - 1)
	all = all.Shift(-low)
	data, _ = all.In(memory[origin.add(low)-addressOf(memory):]) // It fits, since the memory was made for it.
	data.Unpack(packed, 0)
	return origin, data
}

func (op *userOp) call(in, inout Pointer, count int) {
	if op.state != nil {
		op.function.call(uintptr(in), uintptr(inout), uintptr(count), uintptr(op.datatype.handle), uintptr(*op.state))
		return
	}
	for done := 0; done < count; done += math.MaxInt32 {
		offset, handle := done*op.datatype.extent, op.datatype.handle
		length := int64(min(count-done, math.MaxInt32)) // On a little-endian machine it serves as an int too.
		op.function.call(uintptr(in.add(offset)), uintptr(inout.add(offset)),
			uintptr(unsafe.Pointer(&length)), uintptr(unsafe.Pointer(&handle)))
	}
}

// ReduceLocal is MPI_Reduce_local.
func ReduceLocal(in Pointer, inout Buffer, op *Op) error {
	operand, err := NewBuffer(in, inout.count, inout.datatype.handle)
	if err != nil {
		return err
	}
	reduction, err := op.on(inout.datatype)
	if err != nil {
		return err
	}
	var a, b packed
	a.from(operand)
	b.from(inout)
	reduction.Apply(b.bytes, a.bytes, b.bytes)
	b.unpack()
	return nil
}
