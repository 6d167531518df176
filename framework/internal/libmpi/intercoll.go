package libmpi

import (
	"context"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/layout"
)

// In a collective on an intercommunicator each block goes straight to the rank that needs it. A reduction is first
// done within the group that has the operands.

// isRoot is what the root of such a collective passes as the root.
const isRoot = -3 // MPI_ROOT

// remotePeers returns ranks in both: those of the whole remote group for isRoot, none for procNull, or else one.
func (c *Comm) remotePeers(root int) (peers []int) {
	switch root {
	case procNull:
	case isRoot:
		for rank := range c.remote.ranks {
			peers = append(peers, c.remoteStart()+rank)
		}
	default:
		peers = append(peers, c.remoteStart()+root)
	}
	return peers
}

func (c *Comm) interTransfer(name string, send, recv *blockArgs, to, from []int, request *Handle) error {
	sends, err := transfers(send, to)
	if err != nil {
		return err
	}
	recvs, err := transfers(recv, from)
	if err != nil {
		return err
	}
	h, err := c.both.StartTransfers(ctx, name, sends, recvs)
	return c.conclude(h, err, request)
}

func (c *Comm) interExchange(name string, send, recv *blockArgs, request *Handle) error {
	all := c.remotePeers(isRoot)
	return c.interTransfer(name, send, recv, all, all, request)
}

func (c *Comm) interScatter(name string, send, recv *blockArgs, root int, request *Handle) error {
	if root == isRoot {
		return c.interTransfer(name, send, recv, c.remotePeers(root), nil, request)
	}
	return c.interTransfer(name, send, recv, nil, c.remotePeers(root), request)
}

func (c *Comm) interGather(send, recv *blockArgs, root int, request *Handle) error {
	if root == isRoot {
		return c.interTransfer("Gather", send, recv, nil, c.remotePeers(root), request)
	}
	return c.interTransfer("Gather", send, recv, c.remotePeers(root), nil, request)
}

func (c *Comm) interReduce(send Pointer, recv *blockArgs, op *Op, root int, request *Handle) error {
	switch root {
	case procNull:
		return c.interTransfer("Reduce", recv, recv, nil, nil, request)
	case isRoot:
		return c.interTransfer("Reduce", recv, recv, nil, c.remotePeers(0), request)
	}
	var x collective
	if err := x.setOperand(send, recv.count, recv.datatype, op); err != nil {
		return err
	}
	return c.reduceAndSend("Reduce", &x, c.remotePeers(root), nil, func() {}, request)
}

// interAllreduce gives this rank the remote group's result, from the element first on, as far as it fits in mine.
func (c *Comm) interAllreduce(x collective, mine Buffer, first int, request *Handle) error {
	theirs := make([]byte, len(x.send.bytes))
	recvs := []comm.Transfer{{Peer: c.remoteStart(), Data: layout.Bytes(theirs)}}
	return c.reduceAndSend("Allreduce", &x, c.remotePeers(isRoot), recvs, func() {
		data := mine.layout()
		data.Unpack(theirs[first*x.elemSize:][:mine.size()], 0)
	}, request)
}

// reduceAndSend reduces to the local group's rank 0, which sends the result to some peers. Once the receives have
// ended too, it calls then.
func (c *Comm) reduceAndSend(
	name string, x *collective, to []int, recvs []comm.Transfer, then func(), request *Handle,
) error {
	x.kind, x.varies = coll.Reduce, false
	var sends []comm.Transfer
	if c.group.rank == 0 {
		x.recv.bytes = make([]byte, len(x.send.bytes))
		for _, peer := range to {
			sends = append(sends, comm.Transfer{Peer: peer, Data: layout.Bytes(x.recv.bytes)})
		}
	}
	local, err := c.local.Fork()
	if err != nil {
		return err
	}
	both, err := c.both.Fork()
	if err != nil {
		return err
	}
	h, err := both.Go(ctx, func(ctx context.Context) error {
		if err := x.runOn(local); err != nil {
			return err
		}
		h, err := both.StartTransfers(ctx, name, sends, recvs)
		if err = c.conclude(h, err, nil); err == nil {
			then()
		}
		return err
	})
	return c.conclude(h, err, request)
}
