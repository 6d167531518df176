package libmpi

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p"
)

// A Request is an operation that the program has started, or may start again and again.
//
// A request keeps its handle for life and is reused, so that starting one allocates nothing.
type Request struct {
	handle Handle
	state  requestState
	operation
	subject *object // Its handler hears of the operation's error.

	status Status // These are the outcome, once it is complete.
	err    error

	persistent *persistence // It is nil unless the request can be started again.
	general    *generalized // It is nil unless the program does the work.
}

type requestState uint8

const (
	unused requestState = iota
	inactive
	pending
	transferred // It has the outcome of its transfer, and finish has yet to run.
	complete
)

// An operation is what a request waits for.
type operation struct {
	transfer p2p.Handle // It is the zero Handle if there is nothing to wait for.
	role     role
	// finish, unless it is nil, runs once on a thread of the program's when the transfer has ended.
	// It is given the status and the transfer's error, and returns the request's.
	finish func(status *Status, err error) error
}

type role uint8

const (
	other role = iota // Only sends and receives can be cancelled.
	sending
	receiving
)

var (
	requests = table[Request]{noun: "request", null: requestNull, class: errRequest}

	spareRequests struct {
		hw.Lock
		list []*Request
	}

	errCancelled = errors.New("the request was cancelled")
)

// LookupRequest returns a handle's request.
func LookupRequest(h Handle) (*Request, error) {
	if r := requests.find(h); r != nil && r.state != unused {
		return r, nil
	}
	return nil, requests.badHandle(h)
}

// newRequest gives the program a request for a transfer. Its status is empty unless finish fills it in.
func newRequest(subject *object, transfer p2p.Handle, finish func(*Status, error) error) Handle {
	return takeRequest(subject).begin(operation{transfer: transfer, finish: finish})
}

func takeRequest(subject *object) (r *Request) {
	spare := &spareRequests
	spare.Lock.Lock()
	if n := len(spare.list); n > 0 {
		r, spare.list = spare.list[n-1], spare.list[:n-1]
	}
	spare.Unlock()
	if r == nil {
		r = new(Request)
		r.handle = requests.add(r)
	}
	r.state, r.subject = inactive, subject
	return r
}

func (r *Request) begin(op operation) Handle {
	r.state, r.operation = pending, op
	return r.handle
}

func (r *Request) release() {
	*r = Request{handle: r.handle}
	spare := &spareRequests
	spare.Lock.Lock()
	spare.list = append(spare.list, r)
	spare.Unlock()
}

// record keeps the outcome of a pending request's transfer. The engine's lock may be held.
func (r *Request) record(o *p2p.Outcome) {
	r.state, r.status, r.err = transferred, emptyStatus, o.Err
	switch {
	case o.Err == errCancelled: //nolint:errorlint // The engine gives back the very cause that it was given.
		r.status.sizeHigh, r.err = cancelledBit, nil
	case r.role == receiving:
		r.status.describe(o.Status)
	}
}

// await waits for the transfer of a pending request.
func (r *Request) await(batch *p2p.Batch) {
	if r.transfer.Valid() {
		r.record(batch.Wait(r.transfer))
	} else {
		r.record(&p2p.Outcome{Status: comm.NoMessage})
	}
}

// done reports whether an active request's outcome can be had without waiting. It makes no progress.
func (r *Request) done() bool { return r.state != pending || !r.transfer.Valid() || r.transfer.Done() }

// test makes some progress, and then reports what done does.
func (r *Request) test() bool { return r.state != pending || !r.transfer.Valid() || r.transfer.Test() }

// outcome waits for an active request, and leaves it active.
func (r *Request) outcome(status *Status) error {
	if r.state == pending {
		var batch p2p.Batch
		r.await(&batch)
		batch.End()
	}
	if r.state == transferred && r.finish != nil {
		r.err = r.finish(&r.status, r.err)
	}
	r.state = complete
	err := r.err
	if r.general != nil && err == nil {
		err = r.general.query(&r.status)
	}
	status.assign(&r.status)
	return errorOn(r.subject, err)
}

// retire waits for an active request, and then frees it or makes it inactive.
func (r *Request) retire(handle *Handle, status *Status) error {
	err, general := r.outcome(status), r.general
	if r.persistent != nil {
		r.state = inactive
		return err
	}
	r.release()
	*handle = requestNull
	if general != nil {
		return cmp.Or(err, general.free())
	}
	return err
}

// activeRequest returns a handle's request, or nil if the handle is null or the request inactive.
func activeRequest(h Handle) (*Request, error) {
	r := requests.find(h)
	switch {
	case r != nil && r.state > inactive:
		return r, nil
	case r != nil && r.state == inactive || h == requestNull:
		return nil, nil
	}
	return nil, requests.badHandle(h)
}

// Wait is MPI_Wait.
func Wait(request *Handle, status *Status) error {
	r, err := activeRequest(*request)
	if r == nil {
		status.clear()
		return err
	}
	return r.retire(request, status)
}

// Test is MPI_Test.
func Test(request *Handle, flag Out, status *Status) error {
	r, _ := activeRequest(*request)
	done := r == nil || r.test()
	flag.SetBool(done)
	if !done {
		return nil
	}
	return Wait(request, status)
}

// RequestGetStatus is MPI_Request_get_status.
func RequestGetStatus(request Handle, flag Out, status *Status) error {
	r, err := activeRequest(request)
	done := r == nil || r.test()
	flag.SetBool(done)
	if r == nil {
		status.clear()
	} else if done {
		err = r.outcome(status)
	}
	return err
}

// Cancel is MPI_Cancel. A send that has already left is not called back.
func Cancel(request *Handle) error {
	r, err := LookupRequest(*request)
	if err != nil {
		return err
	}
	switch op := r.operation; {
	case r.general != nil:
		return r.general.cancel()
	case r.state == inactive:
		return errorOn(r.subject, errorf(errRequest, "the request has not been started"))
	case op.role == other:
		return errorOn(r.subject, errorf(errRequest, "only a send or a receive can be cancelled"))
	case op.transfer.Valid():
		op.transfer.Cancel(errCancelled)
	}
	return nil
}

// RequestFree is MPI_Request_free.
func RequestFree(request *Handle) error {
	r, err := LookupRequest(*request)
	if err != nil {
		return err
	}
	*request = requestNull
	if g := r.general; g != nil {
		if g.events.Or(freedBit)&completedBit == 0 {
			return nil
		}
		return r.freeGeneralized()
	}
	if p := r.persistent; p != nil {
		err = p.comm.letGo()
	}
	r.abandon()
	return err
}

// abandoned has the transfers that were under way when their requests were freed. The engine reuses one only once
// it has been waited for.
var abandoned struct {
	sync.Mutex
	transfers []p2p.Handle
}

// abandon frees a request whose outcome nobody wants.
func (r *Request) abandon() {
	if r.state == pending && r.transfer.Valid() {
		a := &abandoned
		a.Lock()
		if len(a.transfers) == cap(a.transfers) {
			a.transfers = slices.DeleteFunc(a.transfers, reap)
			a.transfers = slices.Grow(a.transfers, len(a.transfers))
		}
		a.transfers = append(a.transfers, r.transfer)
		a.Unlock()
	}
	r.release()
}

// reap waits for a transfer if it is done, and reports whether it was. Its error is lost, unless it has failed
// the engine, and so every later call.
func reap(transfer p2p.Handle) bool {
	if !transfer.Done() {
		return false
	}
	_, _ = transfer.Wait()
	return true
}
