package libmpi

import "github.com/mca/mca/framework/coll"

func (c *Comm) alltoall(send, recv *blockArgs, request *Handle) error {
	if c.isInter() {
		return c.interExchange("Alltoall", send, recv, request)
	}
	if send.address == inPlace {
		send = recv
	}
	x, n := collective{kind: coll.Alltoall, varies: recv.varies()}, len(c.group.ranks)
	if err := send.from(&x.send, n); err != nil {
		return err
	}
	if err := recv.into(&x.recv, n); err != nil {
		return err
	}
	return x.run(c, request)
}

// Alltoall is MPI_Alltoall.
func Alltoall(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
) error {
	return Ialltoall(send, sendCount, sendType, recv, recvCount, recvType, c, nil)
}

// Ialltoall is MPI_Ialltoall.
func Ialltoall(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
	request *Handle,
) error {
	return c.alltoall(regularBlocks(send, sendCount, sendType), regularBlocks(recv, recvCount, recvType), request)
}

// Alltoallv is MPI_Alltoallv.
func Alltoallv(
	send Pointer, sendCounts, sendDispls Ints, sendType Handle, recv Pointer, recvCounts, recvDispls Ints,
	recvType Handle, c *Comm,
) error {
	return Ialltoallv(send, sendCounts, sendDispls, sendType, recv, recvCounts, recvDispls, recvType, c, nil)
}

// Ialltoallv is MPI_Ialltoallv.
func Ialltoallv(
	send Pointer, sendCounts, sendDispls Ints, sendType Handle, recv Pointer, recvCounts, recvDispls Ints,
	recvType Handle, c *Comm, request *Handle,
) error {
	return c.alltoall(varyingBlocks(send, sendCounts, sendDispls, sendType),
		varyingBlocks(recv, recvCounts, recvDispls, recvType), request)
}

// Alltoallw is MPI_Alltoallw.
func Alltoallw(
	send Pointer, sendCounts, sendDispls Ints, sendTypes Array[Handle], recv Pointer, recvCounts,
	recvDispls Ints, recvTypes Array[Handle], c *Comm,
) error {
	return Ialltoallw(send, sendCounts, sendDispls, sendTypes, recv, recvCounts, recvDispls, recvTypes, c, nil)
}

// Ialltoallw is MPI_Ialltoallw.
func Ialltoallw(
	send Pointer, sendCounts, sendDispls Ints, sendTypes Array[Handle], recv Pointer, recvCounts,
	recvDispls Ints, recvTypes Array[Handle], c *Comm, request *Handle,
) error {
	return c.alltoall(mixedBlocks(send, sendCounts, sendDispls, sendTypes),
		mixedBlocks(recv, recvCounts, recvDispls, recvTypes), request)
}
