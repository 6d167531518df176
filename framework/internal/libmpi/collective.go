package libmpi

import (
	"reflect"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// The blocking form of each collective is its non-blocking form with a nil request, which the program cannot pass.
// Three of them have a shorter way, in fastpath.go.

// A collective is this rank's part in one, in the terms of package comm.
type collective struct {
	kind       coll.Kind
	root       int
	send, recv packed
	varies     bool

	// These are set in a reduction.
	op       coll.Op
	opName   string
	elem     reflect.Type
	elemSize int
}

// run does the collective on a communicator's local group.
func (x *collective) run(c *Comm, request *Handle) error {
	if request == nil {
		err := x.runOn(c.local)
		if err == nil && x.recv.copyOf != nil {
			x.recv.unpack()
		}
		return err
	}
	h, err := x.startOn(c.local)
	if err != nil {
		return err
	}
	*request = newRequest(&c.object, h, x.recv.unpackLater())
	return nil
}

// unpackLater returns what a request must do when its data has come, or nil if that is nothing.
func (p *packed) unpackLater() func(*Status, error) error {
	if p.copyOf == nil {
		return nil
	}
	kept := *p
	return func(_ *Status, err error) error {
		if err == nil {
			kept.unpack()
		}
		return err
	}
}

func (x *collective) runOn(core *comm.Comm) error {
	call, err := core.Begin(x.kind, x.root, x.elemType(), max(x.elemSize, 1))
	if err != nil {
		return err
	}
	defer core.End()
	return core.Run(ctx, x.fill(core, call))
}

func (x *collective) startOn(core *comm.Comm) (p2p.Handle, error) {
	call, err := core.Begin(x.kind, x.root, x.elemType(), max(x.elemSize, 1))
	if err != nil {
		return p2p.Handle{}, err
	}
	defer core.End()
	return core.Start(ctx, x.fill(core, call))
}

func (x *collective) elemType() reflect.Type {
	if x.elem == nil {
		return byteType
	}
	return x.elem
}

// fill gives the call its buffers, or says what is wrong with them.
func (x *collective) fill(core *comm.Comm, call *comm.Call) error {
	call.Op, call.OpName = x.op, x.opName
	if x.varies {
		if err := core.Vary(x.send.parts(), x.recv.parts()); err != nil {
			return &classError{errTruncate, err}
		}
		return nil
	}
	send, recv, rank, n := x.send.bytes, x.recv.bytes, core.Rank(), core.Size()
	call.Send, call.Recv = send, recv
	// A call in place has the two buffers meet at these offsets. Any other overlap calls for a copy.
	sendStart, recvStart := 0, 0
	switch x.kind {
	case coll.Gather, coll.Allgather:
		call.Blocks.Size = len(send)
		if x.kind == coll.Gather && rank != x.root {
			return nil
		}
		if len(recv) != n*len(send) {
			return unequalBlocks(len(send), len(recv)/n)
		}
		recvStart = rank * len(send)
	case coll.Scatter:
		call.Blocks.Size = len(recv)
		if rank != x.root {
			return nil
		}
		if len(send) != n*len(recv) {
			return unequalBlocks(len(send)/n, len(recv))
		}
		sendStart = rank * len(recv)
	case coll.Alltoall:
		if len(send) != len(recv) {
			return unequalBlocks(len(send)/n, len(recv)/n)
		}
		call.Blocks.Size, call.SendBlocks.Size = len(send)/n, len(send)/n
		call.Unalias()
		return nil
	case coll.ReduceScatter:
		call.Blocks.Size = len(recv)
		call.Unalias()
		return nil
	default:
	}
	if !comm.SameStart(send[sendStart:], recv[recvStart:]) {
		call.Unalias()
	}
	return nil
}

func unequalBlocks(sent, received int) error {
	return errorf(errTruncate, "the blocks that are sent have %d bytes, but those that are received have %d",
		sent, received)
}

func (c *Comm) checkRoot(root int) error {
	if c.isInter() && (root == isRoot || root == procNull) {
		return nil
	}
	if n := len(c.peerGroup().ranks); uint(root) >= uint(n) {
		return errorf(errRoot, "the root is %d, but the ranks run from 0 to %d", root, n-1)
	}
	return nil
}

// Ibarrier is MPI_Ibarrier.
func Ibarrier(c *Comm, request *Handle) error {
	x := collective{kind: coll.Barrier}
	h, err := x.startOn(c.both)
	return c.conclude(h, err, request)
}

// conclude waits for a collective that has been started, or gives the program a request for it.
func (c *Comm) conclude(h p2p.Handle, err error, request *Handle) error {
	switch {
	case err != nil:
	case request != nil:
		*request = newRequest(&c.object, h, nil)
	case h.Valid():
		_, err = h.Wait()
	}
	return err
}

// Ibcast is MPI_Ibcast.
func Ibcast(buf Pointer, count int, datatype Handle, root int, c *Comm, request *Handle) error {
	if err := c.checkRoot(root); err != nil {
		return err
	}
	args := oneBlock(buf, count, datatype)
	if c.isInter() {
		return c.interScatter("Bcast", args, args, root, request)
	}
	x := collective{kind: coll.Bcast, root: root}
	if err := args.into(&x.recv, 1); err != nil {
		return err
	}
	if c.group.rank == root {
		x.recv.pack()
		x.recv.copyOf = nil
	}
	return x.run(c, request)
}
