package mpi

import (
	"context"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
)

// GathervInto puts each rank's send into root's recv, back to back, and allocates nothing. recvCounts has the length
// of each rank's send, and recv may be longer than they add up to. Other ranks' recv and recvCounts are ignored.
// Root's send may be its own block of recv.
func GathervInto[T any](ctx context.Context, c *Comm, send, recv []T, recvCounts []int, root int) error {
	return varyInto(ctx, "GathervInto", c, coll.Gather, send, nil, recv, recvCounts, root)
}

// ScattervInto gives each rank its block of root's send, and allocates nothing. The blocks lie back to back, and
// sendCounts has the length of each rank's recv. Other ranks' send and sendCounts are ignored.
// Root's recv may be its own block of send.
func ScattervInto[T any](ctx context.Context, c *Comm, send []T, sendCounts []int, recv []T, root int) error {
	return varyInto(ctx, "ScattervInto", c, coll.Scatter, send, sendCounts, recv, nil, root)
}

// AllgathervInto is GathervInto to every rank.
func AllgathervInto[T any](ctx context.Context, c *Comm, send, recv []T, recvCounts []int) error {
	return varyInto(ctx, "AllgathervInto", c, coll.Allgather, send, nil, recv, recvCounts, 0)
}

// AlltoallvInto sends sendCounts[i] elements to rank i, and receives recvCounts[i] from it. The blocks lie back to
// back in both buffers, which may be longer than that. It allocates nothing unless the two overlap.
func AlltoallvInto[T any](ctx context.Context, c *Comm, send []T, sendCounts []int, recv []T, recvCounts []int) error {
	return varyInto(ctx, "AlltoallvInto", c, coll.Alltoall, send, sendCounts, recv, recvCounts, 0)
}

func varyInto[T any](
	ctx context.Context, name string, c *Comm, kind coll.Kind,
	send []T, sendCounts []int, recv []T, recvCounts []int, root int,
) error {
	if _, err := beginCall[T](c, kind, root); err != nil {
		return wrap(name, err)
	}
	defer c.core.End()
	invalid := c.core.Vary(
		comm.Parts{Buf: codec.Bytes(send), Counts: sendCounts}, comm.Parts{Buf: codec.Bytes(recv), Counts: recvCounts})
	return wrap(name, c.core.Run(ctx, invalid))
}
