package libmpi

import "github.com/mca/mca/framework/coll"

func (c *Comm) gather(send, recv *blockArgs, root int, request *Handle) error {
	if err := c.checkRoot(root); err != nil {
		return err
	}
	if c.isInter() {
		return c.interGather(send, recv, root, request)
	}
	x := collective{kind: coll.Gather, root: root, varies: recv.varies()}
	if c.group.rank == root {
		return c.gatherHere(&x, send, recv, request)
	}
	if err := send.from(&x.send, 1); err != nil {
		return err
	}
	return x.run(c, request)
}

func (c *Comm) allgather(send, recv *blockArgs, request *Handle) error {
	if c.isInter() {
		return c.interExchange("Allgather", send, recv, request)
	}
	return c.gatherHere(&collective{kind: coll.Allgather, varies: recv.varies()}, send, recv, request)
}

// gatherHere is the part of a rank that gets every block.
func (c *Comm) gatherHere(x *collective, send, recv *blockArgs, request *Handle) error {
	n := len(c.group.ranks)
	if err := recv.into(&x.recv, n); err != nil {
		return err
	}
	if send.address == inPlace {
		x.recv.pack()
		x.send.bytes = x.recv.block(c.group.rank, n)
	} else if err := send.from(&x.send, 1); err != nil {
		return err
	}
	return x.run(c, request)
}

func (c *Comm) scatter(send, recv *blockArgs, root int, request *Handle) error {
	if err := c.checkRoot(root); err != nil {
		return err
	}
	if c.isInter() {
		return c.interScatter("Scatter", send, recv, root, request)
	}
	x, n := collective{kind: coll.Scatter, root: root, varies: send.varies()}, len(c.group.ranks)
	if c.group.rank == root {
		if err := send.from(&x.send, n); err != nil {
			return err
		}
	}
	if c.group.rank == root && recv.address == inPlace {
		x.recv.bytes = x.send.block(root, n)
	} else if err := recv.into(&x.recv, 1); err != nil {
		return err
	}
	return x.run(c, request)
}

// Gather is MPI_Gather.
func Gather(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, root int,
	c *Comm,
) error {
	return Igather(send, sendCount, sendType, recv, recvCount, recvType, root, c, nil)
}

// Igather is MPI_Igather.
func Igather(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, root int,
	c *Comm, request *Handle,
) error {
	return c.gather(oneBlock(send, sendCount, sendType), regularBlocks(recv, recvCount, recvType), root, request)
}

// Gatherv is MPI_Gatherv.
func Gatherv(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCounts, recvDispls Ints, recvType Handle,
	root int, c *Comm,
) error {
	return Igatherv(send, sendCount, sendType, recv, recvCounts, recvDispls, recvType, root, c, nil)
}

// Igatherv is MPI_Igatherv.
func Igatherv(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCounts, recvDispls Ints, recvType Handle,
	root int, c *Comm, request *Handle,
) error {
	return c.gather(oneBlock(send, sendCount, sendType),
		varyingBlocks(recv, recvCounts, recvDispls, recvType), root, request)
}

// Allgather is MPI_Allgather.
func Allgather(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
) error {
	return Iallgather(send, sendCount, sendType, recv, recvCount, recvType, c, nil)
}

// Iallgather is MPI_Iallgather.
func Iallgather(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
	request *Handle,
) error {
	return c.allgather(oneBlock(send, sendCount, sendType), regularBlocks(recv, recvCount, recvType), request)
}

// Allgatherv is MPI_Allgatherv.
func Allgatherv(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCounts, recvDispls Ints, recvType Handle,
	c *Comm,
) error {
	return Iallgatherv(send, sendCount, sendType, recv, recvCounts, recvDispls, recvType, c, nil)
}

// Iallgatherv is MPI_Iallgatherv.
func Iallgatherv(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCounts, recvDispls Ints, recvType Handle,
	c *Comm, request *Handle,
) error {
	return c.allgather(oneBlock(send, sendCount, sendType),
		varyingBlocks(recv, recvCounts, recvDispls, recvType), request)
}

// Scatter is MPI_Scatter.
func Scatter(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, root int,
	c *Comm,
) error {
	return Iscatter(send, sendCount, sendType, recv, recvCount, recvType, root, c, nil)
}

// Iscatter is MPI_Iscatter.
func Iscatter(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, root int,
	c *Comm, request *Handle,
) error {
	return c.scatter(regularBlocks(send, sendCount, sendType), oneBlock(recv, recvCount, recvType), root, request)
}

// Scatterv is MPI_Scatterv.
func Scatterv(
	send Pointer, sendCounts, sendDispls Ints, sendType Handle, recv Pointer, recvCount int, recvType Handle,
	root int, c *Comm,
) error {
	return Iscatterv(send, sendCounts, sendDispls, sendType, recv, recvCount, recvType, root, c, nil)
}

// Iscatterv is MPI_Iscatterv.
func Iscatterv(
	send Pointer, sendCounts, sendDispls Ints, sendType Handle, recv Pointer, recvCount int, recvType Handle,
	root int, c *Comm, request *Handle,
) error {
	return c.scatter(varyingBlocks(send, sendCounts, sendDispls, sendType),
		oneBlock(recv, recvCount, recvType), root, request)
}
