package libmpi

import (
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
)

// Programs call these three in their inner loops, and building a collective costs as much as sending a short
// message. So they go straight to package comm if their arguments are of the usual kind. Anything else, and so every
// error in the arguments, is left to the non-blocking form.

// Barrier is MPI_Barrier.
func Barrier(c *Comm) error {
	if _, err := c.both.Begin(coll.Barrier, 0, byteType, 1); err != nil {
		return err
	}
	err := c.both.Run(ctx, nil)
	c.both.End()
	return err
}

// Bcast is MPI_Bcast.
func Bcast(buf Pointer, count int, datatype Handle, root int, c *Comm) error {
	t, core := datatypes.find(datatype), c.local
	if !t.isUsual(buf, count) || !t.contiguous || c.isInter() || uint(root) >= uint(core.Size()) {
		return Ibcast(buf, count, datatype, root, c, nil)
	}
	call, err := core.Begin(coll.Bcast, root, byteType, 1)
	if err != nil {
		return err
	}
	call.Recv = buf.bytes(count * t.size)
	err = core.Run(ctx, nil)
	core.End()
	return err
}

// Allreduce is MPI_Allreduce.
func Allreduce(send, recv Pointer, count int, datatype Handle, op *Op, c *Comm) error {
	t, core := datatypes.find(datatype), c.local
	from := send
	if send == inPlace {
		from = recv
	}
	if !t.isUsual(from, count) || !t.isUsual(recv, count) || c.isInter() {
		return Iallreduce(send, recv, count, datatype, op, c, nil)
	}
	a := t.goArithmetic()
	if a == nil || a.ops[uint8(op.handle)] == nil { // The program's own operators have handle 0, whose entry is nil.
		return Iallreduce(send, recv, count, datatype, op, c, nil)
	}
	call, err := core.Begin(coll.Allreduce, 0, a.elem, t.size)
	if err != nil {
		return err
	}
	call.Send, call.Recv = from.bytes(count*t.size), recv.bytes(count*t.size)
	call.Op, call.OpName = a.ops[uint8(op.handle)], goOpNames[uint8(op.handle)]
	if !comm.SameStart(call.Send, call.Recv) {
		call.Unalias()
	}
	err = core.Run(ctx, nil)
	core.End()
	return err
}
