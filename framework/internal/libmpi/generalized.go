package libmpi

import (
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/internal/p2p"
)

// A generalized is the part of a request whose work the program does itself.
type generalized struct {
	transfer                  p2p.Handle
	queryFn, freeFn, cancelFn Pointer
	extra                     Pointer
	fortran                   bool          // The callbacks take all by reference, and last the place for their result.
	events                    atomic.Uint32 // It has the bits below. Whoever sets the second frees the request.
}

const (
	completedBit = 1 << iota
	freedBit
)

// GrequestStart is MPI_Grequest_start.
func GrequestStart(queryFn, freeFn, cancelFn, extra Pointer) (request Handle, err error) {
	transfer, err := process.Engine.StartManual(ctx)
	if err != nil {
		return 0, err
	}
	r := takeRequest(nil)
	r.general = &generalized{transfer: transfer, queryFn: queryFn, freeFn: freeFn, cancelFn: cancelFn, extra: extra}
	return r.begin(operation{transfer: transfer}), nil
}

// GrequestComplete is MPI_Grequest_complete.
func GrequestComplete(r *Request) error {
	g := r.general
	if g == nil {
		return errorf(errRequest, "the request is not a generalized one")
	}
	before := g.events.Or(completedBit)
	if before&completedBit != 0 {
		return errorf(errRequest, "the request is complete already")
	}
	g.transfer.Complete(nil)
	if before&freedBit != 0 {
		return r.freeGeneralized()
	}
	return nil
}

func (r *Request) freeGeneralized() error {
	g := r.general
	r.abandon()
	return g.free()
}

// result returns the error of a callback, which C returns and Fortran stores.
func (g *generalized) result(returned uintptr, stored int32) error {
	if g.fortran {
		returned = uintptr(stored)
	}
	return callbackError(returned)
}

func (g *generalized) query(status *Status) error {
	if g.queryFn == 0 {
		return nil
	}
	var stored int32
	returned := g.queryFn.call(uintptr(g.extra), uintptr(unsafe.Pointer(status)), uintptr(unsafe.Pointer(&stored)))
	return g.result(returned, stored)
}

func (g *generalized) free() error {
	if g.freeFn == 0 {
		return nil
	}
	var stored int32
	returned := g.freeFn.call(uintptr(g.extra), uintptr(unsafe.Pointer(&stored)))
	return g.result(returned, stored)
}

func (g *generalized) cancel() error {
	var stored int32
	completed := g.events.Load() & completedBit
	switch {
	case g.cancelFn == 0:
	case g.fortran:
		g.cancelFn.call(uintptr(g.extra), uintptr(unsafe.Pointer(&completed)), uintptr(unsafe.Pointer(&stored)))
	default:
		return callbackError(g.cancelFn.call(uintptr(g.extra), uintptr(completed)))
	}
	return callbackError(uintptr(stored))
}
