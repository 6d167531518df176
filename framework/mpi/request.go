package mpi

import (
	"cmp"
	"context"
	"sync"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/p2p"
)

// A Request is a transfer under way. It is a small value, and may be copied.
// Every request must be waited for, and its buffer left alone until then.
// The zero Request is complete.
type Request struct {
	// With no more than these four words, it travels in registers.
	handle  p2p.Handle
	verdict *func() error // It is set for a call that never started, and for a receive under mpi_check.
	elem    int           // bytes in an element of a receive; -1 for a send
}

func newRequest(h p2p.Handle, err error, elem int) Request {
	if err != nil {
		return Request{verdict: refusal(err), elem: elem}
	}
	return Request{handle: h, elem: elem}
}

func refusal(err error) *func() error { return new(func() error { return err }) }

// Isend starts a Send. Any error is Wait's to return.
func Isend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) Request {
	return isend(ctx, c, buf, dest, tag, p2p.Standard)
}

// Issend starts an Ssend.
func Issend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) Request {
	return isend(ctx, c, buf, dest, tag, p2p.Synchronous)
}

func isend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int, mode p2p.Mode) Request {
	if !number[T]() || !c.plain(dest, tag) {
		if peer, _, err := prepareSend(ctx, c, buf, dest, tag); err != nil || peer == NoRank {
			return newRequest(p2p.Handle{}, err, -1)
		}
	}
	h, err := c.engine.Isend(ctx, c.world(dest), c.envelope(c.rank, tag), codec.Bytes(buf), mode)
	return newRequest(h, err, -1)
}

// Irecv starts a Recv. Any error is Wait's to return.
func Irecv[T any](ctx context.Context, c *Comm, buf []T, source, tag int) Request {
	if !number[T]() || !c.plain(source, tag) {
		return irecvSlowly(ctx, c, buf, source, tag)
	}
	h, err := c.engine.Irecv(ctx, c.world(source), c.envelope(source, tag), codec.Bytes(buf))
	return newRequest(h, err, codec.SizeOf[T]())
}

// irecvSlowly is Irecv for arguments that are not plain.
func irecvSlowly[T any](ctx context.Context, c *Comm, buf []T, source, tag int) Request {
	peer, v, err := from[T](c, source, tag)
	if err != nil || peer == NoRank {
		return newRequest(p2p.Handle{}, err, codec.SizeOf[T]())
	}
	h, err := c.engine.Irecv(ctx, peer, v, codec.Bytes(buf))
	r := newRequest(h, err, codec.SizeOf[T]())
	if err == nil && c.checked {
		r.verdict = checkWhenReceived(c, buf, h)
	}
	return r
}

// checkWhenReceived returns the verdict of mpi_check, to be asked for once h has been waited for.
func checkWhenReceived[T any](c *Comm, buf []T, h p2p.Handle) *func() error {
	return new(sync.OnceValue(func() error {
		s, err := h.Wait()
		_, err = checkReceived(c, buf, s, err)
		return err
	}))
}

// Wait returns the transfer's outcome when it has one. A send's Status is zero.
//
// Waiting again, as after WaitAll, gives the same outcome until the rank has
// started 256 more requests. Later it may be an error, since requests are reused.
func (r Request) Wait() (Status, error) {
	if !r.handle.Valid() {
		return r.outcome(p2p.Status{}, nil)
	}
	return r.outcome(r.handle.Wait())
}

func (r Request) outcome(s p2p.Status, err error) (Status, error) {
	if r.verdict != nil && err == nil {
		err = (*r.verdict)()
	}
	switch {
	case r.elem < 0:
		return Status{}, wrap("Isend", err)
	case !r.handle.Valid():
		return nobody, wrap("Irecv", err)
	}
	return status("Irecv", s, err, r.elem)
}

// Test is Wait if the transfer has an outcome, and reports whether it has.
func (r Request) Test() (s Status, done bool, err error) {
	if r.handle.Valid() && !r.handle.Test() {
		return Status{}, false, nil
	}
	s, err = r.Wait()
	return s, true, err
}

// nothing is the outcome of a request that never started.
var nothing p2p.Outcome

// WaitAll waits for every request, and returns the first one's error, if any fail.
func WaitAll(rs ...Request) error {
	var first error
	var batch p2p.Batch
	for _, r := range rs {
		o := &nothing
		if r.handle.Valid() {
			o = batch.Wait(r.handle)
		}
		if o.Err != nil || r.verdict != nil || r.elem > 1 && o.Status.Size%r.elem != 0 {
			s, err := o.Status, o.Err
			batch.End() // A verdict needs the engine.
			batch = p2p.Batch{}
			_, err = r.outcome(s, err)
			first = cmp.Or(first, err)
		}
	}
	batch.End()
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
