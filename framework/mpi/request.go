package mpi

import (
	"context"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/p2p"
)

// A Request is a transfer under way. It is a small value, and may be copied.
// Every request must be waited for, and its buffer left alone until then.
// The zero Request is complete.
type Request struct {
	handle p2p.Handle
	err    error // of a call that never started
	elem   int   // bytes in an element of a receive; -1 for a send
	room   int
}

// Isend starts a Send. Any error is Wait's to return.
func Isend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) Request {
	return isend(ctx, c, buf, dest, tag, p2p.Standard)
}

// Issend starts an Ssend.
func Issend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) Request {
	return isend(ctx, c, buf, dest, tag, p2p.Synchronous)
}

func isend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int, mode p2p.Mode) Request {
	r := Request{elem: -1}
	peer, v, err := to[T](c, dest, tag)
	if r.err = err; err == nil && peer != NoRank {
		r.handle, r.err = c.engine.Isend(ctx, peer, v, codec.Bytes(buf), mode)
	}
	return r
}

// Irecv starts a Recv. Any error is Wait's to return.
func Irecv[T any](ctx context.Context, c *Comm, buf []T, source, tag int) Request {
	r := Request{elem: codec.SizeOf[T](), room: len(buf) * codec.SizeOf[T]()}
	peer, v, err := from[T](c, source, tag)
	if r.err = err; err == nil && peer != NoRank {
		r.handle, r.err = c.engine.Irecv(ctx, peer, v, codec.Bytes(buf))
	}
	return r
}

// Wait returns the transfer's outcome when it has one. A send's Status is zero.
//
// Waiting again, as after WaitAll, gives the same outcome until the rank has
// started 256 more requests. Later it may be an error, since requests are reused.
func (r Request) Wait() (Status, error) {
	call := "Irecv"
	if r.elem < 0 {
		call = "Isend"
	}
	if !r.handle.Valid() {
		if r.elem < 0 {
			return Status{}, wrap(call, r.err)
		}
		return nobody, wrap(call, r.err)
	}
	s, err := r.handle.Wait()
	return status(call, s, err, r.elem, r.room)
}

// Test is Wait if the transfer has an outcome, and reports whether it has.
func (r Request) Test() (s Status, done bool, err error) {
	if r.handle.Valid() && !r.handle.Test() {
		return Status{}, false, nil
	}
	s, err = r.Wait()
	return s, true, err
}

// WaitAll waits for every request, and returns the first one's error, if any fail.
func WaitAll(rs ...Request) error {
	var first error
	for i := range rs {
		if _, err := rs[i].Wait(); first == nil {
			first = err
		}
	}
	return first
}

// WaitAny waits for one of the requests, replaces it in rs with the zero
// Request, and returns its index and outcome. When none is left to wait for,
// the index is -1.
func WaitAny(rs []Request) (int, Status, error) {
	handles := make([]p2p.Handle, 0, 16)
	index, err := -1, error(nil)
	for i, r := range rs {
		if handles = append(handles, r.handle); !r.handle.Valid() && r != (Request{}) {
			index = i
			break
		}
	}
	if index < 0 {
		if index, err = p2p.WaitAny(handles); index < 0 || err != nil {
			return index, Status{}, wrap("WaitAny", err)
		}
	}
	s, err := rs[index].Wait()
	rs[index] = Request{}
	return index, s, err
}
