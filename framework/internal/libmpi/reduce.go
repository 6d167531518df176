package libmpi

import (
	"slices"

	"github.com/mca/mca/framework/coll"
)

// goOpNames has the coll.Call.OpName of the predefined operators that package mpi has too.
var goOpNames = [len(opTable{})]string{
	opMax & 0xff: "Max", opMin & 0xff: "Min", opSum & 0xff: "Sum", opProd & 0xff: "Prod",
	opBand & 0xff: "And", opBor & 0xff: "Or", opBxor & 0xff: "Xor",
}

// setOperand gives a reduction its operator, and what this rank contributes.
func (x *collective) setOperand(send Pointer, count int, datatype Handle, op *Op) error {
	b, err := NewBuffer(send, count, datatype)
	if err != nil {
		return err
	}
	x.send.from(b)
	x.elemSize = b.datatype.size
	if a := b.datatype.goArithmetic(); a != nil {
		x.elem, x.opName = a.elem, goOpNames[uint8(op.handle)]
	}
	x.op, err = op.on(b.datatype)
	return err
}

func (c *Comm) reduce(kind coll.Kind, send Pointer, recv *blockArgs, op *Op, root int, request *Handle) error {
	x := collective{kind: kind, root: root}
	receives := kind != coll.Reduce || c.group.rank == root
	if send == inPlace && receives {
		send = recv.address
	}
	if err := x.setOperand(send, recv.count, recv.datatype, op); err != nil {
		return err
	}
	if kind == coll.Exscan && c.group.rank == 0 { // This rank gets no result, and its buffer may be null.
		x.recv.bytes = make([]byte, len(x.send.bytes))
	} else if receives {
		if err := recv.into(&x.recv, 1); err != nil {
			return err
		}
	}
	return x.run(c, request)
}

func (c *Comm) scan(kind coll.Kind, send Pointer, recv *blockArgs, op *Op, request *Handle) error {
	if err := c.requireIntra(); err != nil {
		return err
	}
	return c.reduce(kind, send, recv, op, 0, request)
}

// reduceScatter gives each rank as many elements of the result as counts says.
func (c *Comm) reduceScatter(send, recv Pointer, counts []int, datatype Handle, op *Op, request *Handle) error {
	if least := slices.Min(counts); least < 0 {
		return errorf(errCount, "a count is %d, which is negative", least)
	}
	if send == inPlace && !c.isInter() {
		send = recv
	}
	x := collective{kind: coll.ReduceScatter, varies: slices.Min(counts) != slices.Max(counts)}
	if err := x.setOperand(send, sum(counts), datatype, op); err != nil {
		return err
	}
	mine, err := NewBuffer(recv, counts[c.group.rank], datatype)
	if err != nil {
		return err
	}
	if c.isInter() {
		return c.interAllreduce(x, mine, sum(counts[:c.group.rank]), request)
	}
	x.recv.into(mine)
	x.send.sizes = counts
	if x.elemSize == 0 {
		x.varies = false // The counts are of elements, which would be taken for bytes.
	}
	return x.run(c, request)
}

// Reduce is MPI_Reduce.
func Reduce(send, recv Pointer, count int, datatype Handle, op *Op, root int, c *Comm) error {
	return Ireduce(send, recv, count, datatype, op, root, c, nil)
}

// Ireduce is MPI_Ireduce.
func Ireduce(send, recv Pointer, count int, datatype Handle, op *Op, root int, c *Comm, request *Handle) error {
	if err := c.checkRoot(root); err != nil {
		return err
	}
	if c.isInter() {
		return c.interReduce(send, oneBlock(recv, count, datatype), op, root, request)
	}
	return c.reduce(coll.Reduce, send, oneBlock(recv, count, datatype), op, root, request)
}

// Iallreduce is MPI_Iallreduce.
func Iallreduce(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm, request *Handle) error {
	if !c.isInter() {
		return c.reduce(coll.Allreduce, send, oneBlock(recv, count, datatype), op, 0, request)
	}
	var x collective
	if err := x.setOperand(send, count, datatype, op); err != nil {
		return err
	}
	mine, err := NewBuffer(recv, count, datatype)
	if err != nil {
		return err
	}
	return c.interAllreduce(x, mine, 0, request)
}

// Scan is MPI_Scan.
func Scan(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm) error {
	return Iscan(send, recv, count, datatype, op, c, nil)
}

// Iscan is MPI_Iscan.
func Iscan(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm, request *Handle) error {
	return c.scan(coll.Scan, send, oneBlock(recv, count, datatype), op, request)
}

// Exscan is MPI_Exscan.
func Exscan(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm) error {
	return Iexscan(send, recv, count, datatype, op, c, nil)
}

// Iexscan is MPI_Iexscan.
func Iexscan(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm, request *Handle) error {
	return c.scan(coll.Exscan, send, oneBlock(recv, count, datatype), op, request)
}

// ReduceScatterBlock is MPI_Reduce_scatter_block.
func ReduceScatterBlock(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm) error {
	return IreduceScatterBlock(send, recv, count, datatype, op, c, nil)
}

// IreduceScatterBlock is MPI_Ireduce_scatter_block.
func IreduceScatterBlock(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm, request *Handle) error {
	return c.reduceScatter(send, recv, slices.Repeat([]int{count}, len(c.group.ranks)), datatype, op, request)
}

// ReduceScatter is MPI_Reduce_scatter.
func ReduceScatter(send, recv Pointer, recvCounts Ints, datatype Handle, op *Op, c *Comm) error {
	return IreduceScatter(send, recv, recvCounts, datatype, op, c, nil)
}

// IreduceScatter is MPI_Ireduce_scatter.
func IreduceScatter(send, recv Pointer, recvCounts Ints, datatype Handle, op *Op, c *Comm, request *Handle) error {
	counts, err := recvCounts.load("the array of counts", len(c.group.ranks))
	if err != nil {
		return err
	}
	return c.reduceScatter(send, recv, counts, datatype, op, request)
}
