package mpi

import (
	"cmp"
	"context"
	"reflect"
	"sync"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// A Request is a transfer or a collective under way. It is a small value, and may be copied.
// Every request must be waited for, and its buffer left alone until then.
// The zero Request is complete.
type Request struct {
	// With no more than these four words, a Request is passed in registers.
	handle p2p.Handle
	// check gives the error of a call that never started, or the result of mpi_check on a receive.
	check    *func() error
	elemSize int // It is the size of a receive's elements, or one of the constants below.
}

// A request that is no receive has no Status, and one of these says which call it came from.
const (
	isSend = -1 - iota
	isSendValue
	isGet
	isSendView
	isBadRecvView // It could not start.
	isHalo
	isCollective // It must be the last, since a collective has this less its coll.Kind.
)

var requestNames = [...]string{
	-isSend: "Isend", -isSendValue: "IsendValue", -isGet: "Iget",
	-isSendView: "IsendView", -isBadRecvView: "IrecvView", -isHalo: "IexchangeHalo",
}

// name returns the call that a request came from, unless that is a receive.
func (r Request) name() string {
	if r.elemSize <= isCollective {
		return comm.NonblockingName(coll.Kind(isCollective - r.elemSize))
	}
	return requestNames[-r.elemSize]
}

func newRequest(h p2p.Handle, err error, elemSize int) Request {
	if err != nil {
		return Request{check: failWith(err), elemSize: elemSize}
	}
	return Request{handle: h, elemSize: elemSize}
}

func failWith(err error) *func() error { return new(func() error { return err }) }

// Isend starts a Send. Wait returns any error.
func Isend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) Request {
	return isend(ctx, c, buf, dest, tag, p2p.Standard)
}

// Issend starts an Ssend.
func Issend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) Request {
	return isend(ctx, c, buf, dest, tag, p2p.Synchronous)
}

func isend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int, mode p2p.Mode) Request {
	if !knownFlat[T]() || !c.fast(dest, tag) {
		return isendSlow(ctx, c, buf, dest, tag, mode)
	}
	engine, peer, v := c.route(dest, c.core.Rank(), tag)
	h, err := engine.Isend(ctx, peer, v, codec.Bytes(buf), mode)
	return newRequest(h, err, isSend)
}

func isendSlow[T any](ctx context.Context, c *Comm, buf []T, dest, tag int, mode p2p.Mode) Request {
	if err := checkTyped[T](c); err != nil {
		return newRequest(p2p.Handle{}, err, isSend)
	}
	h, err := c.core.Isend(ctx, codec.Bytes(buf), reflect.TypeFor[T](), dest, tag, mode)
	return newRequest(h, err, isSend)
}

// Irecv starts a Recv. Wait returns any error.
func Irecv[T any](ctx context.Context, c *Comm, buf []T, source, tag int) Request {
	if !knownFlat[T]() || !c.fast(source, tag) {
		return irecvSlow(ctx, c, buf, source, tag)
	}
	engine, peer, v := c.route(source, source, tag)
	h, err := engine.Irecv(ctx, peer, v, codec.Bytes(buf))
	return newRequest(h, err, codec.SizeOf[T]())
}

func irecvSlow[T any](ctx context.Context, c *Comm, buf []T, source, tag int) Request {
	if err := checkTyped[T](c); err != nil {
		return newRequest(p2p.Handle{}, err, codec.SizeOf[T]())
	}
	h, err := c.core.Irecv(ctx, codec.Bytes(buf), source, tag)
	r := newRequest(h, err, codec.SizeOf[T]())
	if r.handle.Valid() && c.core.Checking() {
		// The check uses up the message's label, so it runs once however often the request is waited for.
		r.check = new(sync.OnceValue(func() error {
			s, err := h.Wait()
			return c.core.CheckType(codec.Bytes(buf), reflect.TypeFor[T](), s, err)
		}))
	}
	return r
}

// Wait returns the transfer's outcome when it has one. Only a receive has a Status.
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
	if r.check != nil && err == nil {
		err = (*r.check)()
	}
	switch {
	case r.elemSize < 0 && err == nil:
		return Status{}, nil
	case r.elemSize < 0:
		return Status{}, wrap(r.name(), err)
	case !r.handle.Valid():
		return noMessage, wrap("Irecv", err)
	}
	return typedStatus("Irecv", s, err, r.elemSize)
}

// Test is Wait if the transfer has an outcome, and reports whether it has.
func (r Request) Test() (s Status, done bool, err error) {
	if r.handle.Valid() && !r.handle.Test() {
		return Status{}, false, nil
	}
	s, err = r.Wait()
	return s, true, err
}

// notStarted is the outcome of a request that never started.
var notStarted p2p.Outcome

// WaitAll waits for every request, and returns the error of the first that failed.
func WaitAll(rs ...Request) error {
	var first error
	var batch p2p.Batch
	for _, r := range rs {
		o := &notStarted
		if r.handle.Valid() {
			o = batch.Wait(r.handle)
		}
		if o.Err != nil || r.check != nil || r.elemSize > 1 && o.Status.Size%r.elemSize != 0 {
			s, err := o.Status, o.Err
			batch.End() // A check needs the engine's lock, which the batch holds.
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
		handles = append(handles, r.handle)
		if !r.handle.Valid() && r != (Request{}) {
			index = i
			break
		}
	}
	if index < 0 {
		index, err = p2p.WaitAny(handles)
		if index < 0 || err != nil {
			return index, Status{}, wrap("WaitAny", err)
		}
	}
	s, err := rs[index].Wait()
	rs[index] = Request{}
	return index, s, err
}
