package coll

import "reflect"

// Kind names a collective.
type Kind uint8

// These are the collectives. Below, r and s are ranks.
const (
	Barrier       Kind = iota
	Bcast              // Root's Recv goes to everyone's Recv.
	Reduce             // Everyone's Send is combined into Root's Recv.
	Allreduce          // Everyone's Send is combined into everyone's Recv.
	Scan               // The Sends of ranks 0 to r are combined into r's Recv.
	Exscan             // The Sends of ranks 0 to r-1 are combined into r's Recv. Rank 0's is left alone.
	ReduceScatter      // Block r of everyone's Send is combined into r's Recv.
	Gather             // The Send of r goes to block r of Root's Recv.
	Scatter            // Block r of Root's Send goes to r's Recv.
	Allgather          // The Send of r goes to block r of everyone's Recv.
	Alltoall           // Block s of r's Send goes to block r of s's Recv.
)

var kindNames = [...]string{
	"Barrier", "Bcast", "Reduce", "Allreduce", "Scan", "Exscan", "ReduceScatter",
	"Gather", "Scatter", "Allgather", "Alltoall",
}

func (k Kind) String() string { return kindNames[k] }

// A Call is one rank's part in a collective. Its lengths have been checked.
//
// Send and Recv do not overlap, with two exceptions: they may be the same
// buffer in Reduce, Allreduce, Scan and Exscan, and the shorter may be the
// rank's own block of the longer in Gather, Scatter and Allgather.
type Call struct {
	Kind       Kind
	Send, Recv []byte
	Root       int // It is 0 in a collective that has no root.
	// Blocks divides the buffer that has a block for each rank. It is the same
	// on all ranks, except in an Alltoall with Offsets. There it divides Recv,
	// and SendBlocks divides Send.
	Blocks, SendBlocks Blocks
	Op                 Op
	Elem               int // It is the size of an element. A reduction may be cut only between elements.

	// With ElemKind and OpName a component can hand a reduction to a library or a device, in place of calling Op.
	ElemKind reflect.Kind
	// OpName is Sum, Prod, Min, Max, And, Or, Xor, MinLoc or MaxLoc if Op is known to be that operator of package
	// mpi, and is empty otherwise. An operator that is wrapped, or named in a generic function, may not be known,
	// so ranks that run different code can differ in it.
	OpName string
}

// An Op combines equally long runs of elements. It is associative, but need not commute.
type Op interface {
	// Apply sets dst[i] = a[i] op b[i]. dst may be a or b.
	Apply(dst, a, b []byte)
}

// Blocks divides a buffer among the ranks.
type Blocks struct {
	Size    int   // It is the size of every block, unless there are Offsets.
	Offsets []int // They say where each block starts, and where the last ends.
}

// Start returns where a rank's block starts. Given the number of ranks, it returns where the last block ends.
func (b Blocks) Start(rank int) int {
	if b.Offsets != nil {
		return b.Offsets[rank]
	}
	return rank * b.Size
}

// Span returns the blocks of buf from rank first up to, but not including, rank end.
func (b Blocks) Span(buf []byte, first, end int) []byte { return buf[b.Start(first):b.Start(end)] }

// Of returns one rank's block of buf.
func (b Blocks) Of(buf []byte, rank int) []byte { return b.Span(buf, rank, rank+1) }

// Longest returns the size of the longest block.
func (b Blocks) Longest() int {
	longest := b.Size
	for i := 1; i < len(b.Offsets); i++ {
		longest = max(longest, b.Offsets[i]-b.Offsets[i-1])
	}
	return longest
}
