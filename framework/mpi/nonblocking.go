package mpi

import (
	"context"
	"sync"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// Each non-blocking collective prepares its call as the blocking one does, and then calls start in place of finish.

// start starts a collective, and unlocks the communicator.
func (c *Comm) start(ctx context.Context, call *comm.Call, invalid error) Request {
	defer c.core.End()
	h, err := c.core.Start(ctx, invalid)
	r := newRequest(h, err, isCollective-int(call.Kind))
	if observe := c.core.ResultObserver(); observe != nil && h.Valid() {
		r.check = new(sync.OnceValue(func() error {
			observe()
			return nil
		}))
	}
	return r
}

// notBegun returns the request of a collective that could not begin.
func notBegun(kind coll.Kind, err error) Request {
	return newRequest(p2p.Handle{}, err, isCollective-int(kind))
}

// Ibarrier starts a Barrier. Wait returns any error.
//
// Any number of non-blocking collectives may be under way on a communicator, beside a blocking one. All ranks must
// start them in the same order, and may wait for them in any. A blocking collective never matches a non-blocking one.
func Ibarrier(ctx context.Context, c *Comm) Request {
	call, err := beginCall[byte](c, coll.Barrier, 0)
	if err != nil {
		return notBegun(coll.Barrier, err)
	}
	return c.start(ctx, call, nil)
}

// Ibcast starts a Bcast.
func Ibcast[T any](ctx context.Context, c *Comm, buf []T, root int) Request {
	call, err := beginCall[T](c, coll.Bcast, root)
	if err != nil {
		return notBegun(coll.Bcast, err)
	}
	call.Recv = codec.Bytes(buf)
	return c.start(ctx, call, nil)
}

// Ireduce starts a Reduce. op may run on another goroutine, and its panic becomes the request's error.
func Ireduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T], root int) Request {
	return ireduce(ctx, c, coll.Reduce, send, recv, op, root)
}

// Iallreduce starts an Allreduce, whose bits it gives. op may run on another goroutine, as in Ireduce.
func Iallreduce[T any](ctx context.Context, c *Comm, send, recv []T, op Op[T]) Request {
	return ireduce(ctx, c, coll.Allreduce, send, recv, op, 0)
}

func ireduce[T any](ctx context.Context, c *Comm, kind coll.Kind, send, recv []T, op Op[T], root int) Request {
	call, err := beginCall[T](c, kind, root)
	if err != nil {
		return notBegun(kind, err)
	}
	return c.start(ctx, call, prepareReduction(call, send, recv, op, kind != coll.Reduce || c.Rank() == root))
}

// Igather starts a Gather.
func Igather[T any](ctx context.Context, c *Comm, send, recv []T, root int) Request {
	return igather(ctx, c, coll.Gather, send, recv, root)
}

// Iallgather starts an Allgather.
func Iallgather[T any](ctx context.Context, c *Comm, send, recv []T) Request {
	return igather(ctx, c, coll.Allgather, send, recv, 0)
}

func igather[T any](ctx context.Context, c *Comm, kind coll.Kind, send, recv []T, root int) Request {
	call, err := beginCall[T](c, kind, root)
	if err != nil {
		return notBegun(kind, err)
	}
	return c.start(ctx, call, prepareGather(c, call, send, recv))
}

// Iscatter starts a Scatter.
func Iscatter[T any](ctx context.Context, c *Comm, send, recv []T, root int) Request {
	call, err := beginCall[T](c, coll.Scatter, root)
	if err != nil {
		return notBegun(coll.Scatter, err)
	}
	return c.start(ctx, call, prepareScatter(c, call, send, recv))
}

// Ialltoall starts an Alltoall.
func Ialltoall[T any](ctx context.Context, c *Comm, send, recv []T) Request {
	call, err := beginCall[T](c, coll.Alltoall, 0)
	if err != nil {
		return notBegun(coll.Alltoall, err)
	}
	return c.start(ctx, call, prepareAlltoall(c, call, send, recv))
}
