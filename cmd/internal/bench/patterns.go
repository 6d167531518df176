package bench

import (
	"context"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/mpi"
)

// The patterns are what programs do. Every rank takes part, and writes each buffer just before it sends it.
// Their buffers have the length of one block, and room for a block for each rank or each message of a burst.

const burst = 16 // The burst pattern keeps this many messages in flight.

// block returns the buffer that lies i lengths after buf.
func block(buf []byte, i int) []byte { return buf[i*len(buf) : (i+1)*len(buf)] }

// written writes all of buf, as the program that computed it would have, and returns it.
func written(buf []byte) []byte {
	clear(buf)
	return buf
}

// partner pairs off an even number of ranks. The lower of a pair sends first.
func (r *Runner) partner() (rank int, first bool) {
	rank = r.world.Size() - 1 - r.world.Rank()
	return rank, r.world.Rank() < rank
}

func (r *Runner) wildcardPingPong(ctx context.Context, send, recv []byte, _ int) error {
	partner, first := r.partner()
	if !first {
		if _, err := mpi.Recv(ctx, r.world, recv, mpi.AnySource, mpi.AnyTag); err != nil {
			return err
		}
	}
	if err := mpi.Send(ctx, r.world, written(send), partner, 0); err != nil || !first {
		return err
	}
	_, err := mpi.Recv(ctx, r.world, recv, mpi.AnySource, mpi.AnyTag)
	return err
}

// burst is a stream in which each message has a buffer of its own.
func (r *Runner) burst(ctx context.Context, send, recv []byte, _ int) error {
	partner, first := r.partner()
	requests := r.requests[:burst]
	for i := range requests {
		if first {
			requests[i] = mpi.Isend(ctx, r.world, written(block(send, i)), partner, 0)
		} else {
			requests[i] = mpi.Irecv(ctx, r.world, block(recv, i), partner, 0)
		}
	}
	if err := mpi.WaitAll(requests...); err != nil {
		return err
	}
	if !first {
		return mpi.Send(ctx, r.world, send[:0], partner, 1)
	}
	_, err := mpi.Recv(ctx, r.world, recv[:0], partner, 1)
	return err
}

// halo exchanges a block with each neighbour on a ring.
func (r *Runner) halo(ctx context.Context, send, recv []byte, _ int) error {
	rank, ranks := r.world.Rank(), r.world.Size()
	left, right := (rank+ranks-1)%ranks, (rank+1)%ranks
	requests := r.requests[:4]
	requests[0] = mpi.Irecv(ctx, r.world, block(recv, 0), left, 0)
	requests[1] = mpi.Irecv(ctx, r.world, block(recv, 1), right, 1)
	requests[2] = mpi.Isend(ctx, r.world, written(block(send, 0)), right, 0)
	requests[3] = mpi.Isend(ctx, r.world, written(block(send, 1)), left, 1)
	return mpi.WaitAll(requests...)
}

func (r *Runner) bcastFromFirst(ctx context.Context, send, recv []byte, _ int) error {
	return r.bcastInTurn(ctx, send, recv, 0)
}

func (r *Runner) bcastInTurn(ctx context.Context, send, _ []byte, i int) error {
	root := i % r.world.Size()
	if r.world.Rank() == root {
		written(send)
	}
	return mpi.Bcast(ctx, r.world, send, root)
}

func (r *Runner) allgather(ctx context.Context, send, recv []byte, _ int) error {
	return mpi.Allgather(ctx, r.world, written(send), recv[:len(recv)*r.world.Size()])
}

func (r *Runner) alltoall(ctx context.Context, send, recv []byte, _ int) error {
	all := len(send) * r.world.Size()
	return mpi.Alltoall(ctx, r.world, written(send[:all]), recv[:all])
}

func (r *Runner) allreduce(ctx context.Context, send, recv []byte, _ int) error {
	return mpi.Allreduce(ctx, r.world, codec.Elements[float64](written(send)), codec.Elements[float64](recv), mpi.Sum)
}
