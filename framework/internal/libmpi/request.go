package libmpi

import (
	"errors"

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

	restart func() (operation, error) // It is nil unless the request is persistent.
	general *generalized              // It is nil unless the program does the work.
}

type requestState uint8

const (
	unused requestState = iota
	inactive
	pending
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
	other role = iota // It cannot be cancelled.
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

type generalized struct{}
