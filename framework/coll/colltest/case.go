package colltest

import (
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/testjob"
)

// An element's size is no power of two, so an algorithm that cuts one in half gets a wrong result.
type element [3]uint64

const elemSize = 24

// mix neither commutes nor associates, so any tree but the framework's gives another result.
type mix struct{}

func (mix) Apply(dst, a, b []byte) {
	d, x, y := codec.Elements[element](dst), codec.Elements[element](a), codec.Elements[element](b)
	for i := range d {
		d[i] = element{3*x[i][0] + 5*y[i][1], 7*x[i][1] + 11*y[i][2], 13*x[i][2] + 17*y[i][0]}
	}
}

// reference reduces the operands in the framework's tree, as plainly as it can.
func reference(operands [][]byte) []byte {
	if len(operands) == 1 {
		return operands[0]
	}
	p := 1 << (bits.Len(uint(len(operands)-1)) - 1)
	result := make([]byte, len(operands[0]))
	mix{}.Apply(result, reference(operands[:p]), reference(operands[p:]))
	return result
}

// A callCase is one call, on all ranks.
type callCase struct {
	kind            coll.Kind
	n, root, size   int // The size is that of one block, in bytes.
	inPlace, uneven bool

	entered atomic.Int32
	once    sync.Once
	inputs  [][]byte // It has the data of each rank.
	total   []byte   // It is the reduction of the inputs.
}

func (s *callCase) String() string {
	return fmt.Sprintf("%v of %d bytes, root %d, in place %v, uneven %v", s.kind, s.size, s.root, s.inPlace, s.uneven)
}

func (s *callCase) hasBlocks() bool { return s.kind >= coll.ReduceScatter }

func casesOf(kind coll.Kind, n int) (calls []*callCase) {
	roots := 1
	if kind == coll.Bcast || kind == coll.Reduce || kind == coll.Gather || kind == coll.Scatter {
		roots = n
	}
	for root := range roots {
		for _, count := range []int{0, 1, 7, 1511} {
			for variant := range 3 {
				s := &callCase{kind: kind, n: n, root: root, size: count * elemSize, inPlace: variant == 1, uneven: variant == 2}
				if s.hasBlocks() && count > 7 {
					s.size = 3 * count / n * elemSize
				}
				switch {
				case count > 7 && root > 0 && root < n-1: // Long buffers need only the first and last root.
				case s.inPlace && (kind <= coll.Bcast || kind == coll.ReduceScatter || kind == coll.Alltoall):
				case s.uneven && kind <= coll.ReduceScatter:
				default:
					calls = append(calls, s)
				}
			}
		}
	}
	return calls
}

// blocks divides a buffer. In an uneven Alltoall the division depends on the rank, and serves both Send and Recv.
func (s *callCase) blocks(rank int) coll.Blocks {
	if !s.uneven {
		return coll.Blocks{Size: s.size}
	}
	if s.kind != coll.Alltoall {
		rank = 1
	}
	offsets := []int{0}
	for other := range s.n {
		offsets = append(offsets, offsets[other]+(rank+other)%3*s.size)
	}
	return coll.Blocks{Offsets: offsets}
}

func (s *callCase) prepare() {
	for rank := range s.n {
		size := s.size
		if s.hasBlocks() {
			size = s.blocks(rank).Start(s.n)
		}
		s.inputs = append(s.inputs, testjob.Pattern(rank, size))
	}
	if s.kind >= coll.Reduce && s.kind <= coll.ReduceScatter {
		s.total = reference(s.inputs)
	}
}

// call returns a rank's call, and what its Recv must then hold.
func (s *callCase) call(rank int) (c coll.Call, want []byte) {
	s.once.Do(s.prepare)
	c = coll.Call{Kind: s.kind, Root: s.root, Elem: elemSize, ElemKind: reflect.Array}
	if s.hasBlocks() {
		c.Blocks = s.blocks(rank)
	}
	if s.total != nil {
		c.Op = mix{}
	}
	var send []byte
	send, want = s.buffers(rank, c.Blocks)
	c.Send, c.Recv = slices.Clone(send), make([]byte, len(want))
	switch {
	case s.kind == coll.Bcast && rank == s.root:
		copy(c.Recv, want)
	case s.kind == coll.Alltoall:
		c.SendBlocks = c.Blocks
	case !s.inPlace || len(c.Recv) == 0 || len(c.Send) == 0:
	case s.kind == coll.Scatter:
		c.Recv = c.Blocks.Of(c.Send, rank)
	case s.hasBlocks():
		c.Send = c.Blocks.Of(c.Recv, rank)
		copy(c.Send, send)
	default:
		c.Recv = c.Send
	}
	if s.kind == coll.Exscan && rank == 0 {
		want = slices.Clone(c.Recv)
	}
	return c, want
}

func (s *callCase) buffers(rank int, blocks coll.Blocks) (send, want []byte) {
	mine, whole := s.inputs[rank], s.inputs[s.root]
	ifRoot := func(b []byte) []byte {
		if rank != s.root {
			return nil
		}
		return b
	}
	switch s.kind {
	case coll.Bcast:
		return nil, whole
	case coll.Reduce:
		return mine, ifRoot(s.total)
	case coll.Allreduce:
		return mine, s.total
	case coll.Scan:
		return mine, reference(s.inputs[:rank+1])
	case coll.Exscan:
		return mine, reference(s.inputs[:max(rank, 1)])
	case coll.ReduceScatter:
		return mine, blocks.Of(s.total, rank)
	case coll.Gather:
		return blocks.Of(whole, rank), ifRoot(whole)
	case coll.Allgather:
		return blocks.Of(whole, rank), whole
	case coll.Scatter:
		return ifRoot(whole), blocks.Of(whole, rank)
	case coll.Alltoall:
		for other, theirs := range s.inputs {
			want = append(want, s.blocks(other).Of(theirs, rank)...)
		}
		return mine, want
	default:
		return nil, nil
	}
}
