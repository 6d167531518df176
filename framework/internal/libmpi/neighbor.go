package libmpi

import "github.com/mca/mca/framework/internal/comm"

// withNeighbors sends a block to each of the topology's destinations, and receives one from each of its sources.
func (c *Comm) withNeighbors(name string, send, recv *blockArgs, request *Handle) error {
	if c.topology == nil {
		return errorf(errTopology, "the communicator has no topology")
	}
	sources, destinations := c.topology.neighbors(c.group.rank)
	recvs, err := transfers(recv, sources)
	if err != nil {
		return err
	}
	sends, err := transfers(send, destinations)
	if err != nil {
		return err
	}
	if _, ok := c.topology.(*cartesian); ok {
		// Both neighbours in a dimension may be one rank. Its first message is the one that it sends downwards,
		// which comes from above.
		for i := 0; i < len(recvs); i += 2 {
			recvs[i], recvs[i+1] = recvs[i+1], recvs[i]
		}
	}
	h, err := c.local.StartTransfers(ctx, name, sends, recvs)
	return c.conclude(h, err, request)
}

// transfers pairs each of the peers with its block.
func transfers(args *blockArgs, peers []int) ([]comm.Transfer, error) {
	blocks, err := args.list(len(peers))
	list := make([]comm.Transfer, len(blocks))
	for i, b := range blocks {
		list[i] = comm.Transfer{Peer: peers[i], Data: b.layout()}
		if peers[i] == procNull {
			list[i].Peer = comm.NoRank
		}
	}
	return list, err
}

// NeighborAllgather is MPI_Neighbor_allgather.
func NeighborAllgather(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
) error {
	return IneighborAllgather(send, sendCount, sendType, recv, recvCount, recvType, c, nil)
}

// IneighborAllgather is MPI_Ineighbor_allgather.
func IneighborAllgather(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
	request *Handle,
) error {
	return c.withNeighbors("Neighbor_allgather", oneBlock(send, sendCount, sendType),
		regularBlocks(recv, recvCount, recvType), request)
}

// NeighborAllgatherv is MPI_Neighbor_allgatherv.
func NeighborAllgatherv(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCounts, recvDispls Ints, recvType Handle,
	c *Comm,
) error {
	return IneighborAllgatherv(send, sendCount, sendType, recv, recvCounts, recvDispls, recvType, c, nil)
}

// IneighborAllgatherv is MPI_Ineighbor_allgatherv.
func IneighborAllgatherv(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCounts, recvDispls Ints, recvType Handle,
	c *Comm, request *Handle,
) error {
	return c.withNeighbors("Neighbor_allgatherv", oneBlock(send, sendCount, sendType),
		varyingBlocks(recv, recvCounts, recvDispls, recvType), request)
}

// NeighborAlltoall is MPI_Neighbor_alltoall.
func NeighborAlltoall(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
) error {
	return IneighborAlltoall(send, sendCount, sendType, recv, recvCount, recvType, c, nil)
}

// IneighborAlltoall is MPI_Ineighbor_alltoall.
func IneighborAlltoall(
	send Pointer, sendCount int, sendType Handle, recv Pointer, recvCount int, recvType Handle, c *Comm,
	request *Handle,
) error {
	return c.withNeighbors("Neighbor_alltoall", regularBlocks(send, sendCount, sendType),
		regularBlocks(recv, recvCount, recvType), request)
}

// NeighborAlltoallv is MPI_Neighbor_alltoallv.
func NeighborAlltoallv(
	send Pointer, sendCounts, sendDispls Ints, sendType Handle, recv Pointer, recvCounts, recvDispls Ints,
	recvType Handle, c *Comm,
) error {
	return IneighborAlltoallv(send, sendCounts, sendDispls, sendType, recv, recvCounts, recvDispls, recvType, c, nil)
}

// IneighborAlltoallv is MPI_Ineighbor_alltoallv.
func IneighborAlltoallv(
	send Pointer, sendCounts, sendDispls Ints, sendType Handle, recv Pointer, recvCounts, recvDispls Ints,
	recvType Handle, c *Comm, request *Handle,
) error {
	return c.withNeighbors("Neighbor_alltoallv", varyingBlocks(send, sendCounts, sendDispls, sendType),
		varyingBlocks(recv, recvCounts, recvDispls, recvType), request)
}

// NeighborAlltoallw is MPI_Neighbor_alltoallw.
func NeighborAlltoallw(
	send Pointer, sendCounts, sendDispls Ints, sendTypes Array[Handle], recv Pointer, recvCounts,
	recvDispls Ints, recvTypes Array[Handle], c *Comm,
) error {
	return IneighborAlltoallw(send, sendCounts, sendDispls, sendTypes, recv, recvCounts, recvDispls, recvTypes, c, nil)
}

// IneighborAlltoallw is MPI_Ineighbor_alltoallw.
func IneighborAlltoallw(
	send Pointer, sendCounts, sendDispls Ints, sendTypes Array[Handle], recv Pointer, recvCounts,
	recvDispls Ints, recvTypes Array[Handle], c *Comm, request *Handle,
) error {
	return c.withNeighbors("Neighbor_alltoallw", mixedBlocks(send, sendCounts, sendDispls, sendTypes),
		mixedBlocks(recv, recvCounts, recvDispls, recvTypes), request)
}
