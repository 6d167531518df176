package comm

import (
	"context"
	"fmt"
	"strings"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/params"
)

var checkCalls = params.Bool(params.Spec{
	Name: "mpi_check", Default: "false", Uniform: true,
	Help: "Check that a message is received as the type that was sent, and that all ranks agree on each " +
		"collective, its root, length and type. Slow.",
})

func init() { framework.Default.Declare(checkCalls.Spec) }

// Checking reports whether mpi_check is set.
func (p *process) Checking() bool { return p.checking }

// compareCalls makes the call invalid on every rank if it is invalid on any, or if the ranks disagree on it, so
// that the communicator stays in step. It returns an error only if the ranks could not communicate.
func (s *collState) compareCalls(ctx context.Context) error {
	call := &s.call
	mine := call.describe()
	if s.forkedAs != "" {
		mine = fmt.Sprintf("%s (which is at its %s)", s.forkedAs, mine)
	}
	myType := fmt.Sprintf("%x %v", codec.Signature(call.elem), call.elem)
	if call.Invalid != nil {
		mine = fmt.Sprintf("%v with a bad argument (%v)", call.name(), call.Invalid)
	}
	s.setPhase(checkPhase)
	all, err := s.Allgather(ctx, []byte(mine+"\x00"+myType))
	mySignature, _, _ := strings.Cut(myType, " ")
	for rank := 0; rank < len(all) && call.Invalid == nil; rank++ {
		theirs, theirType, _ := strings.Cut(string(all[rank]), "\x00")
		switch signature, name, _ := strings.Cut(theirType, " "); {
		case theirs != mine:
			call.Invalid = fmt.Errorf("ranks disagree: rank %d called %s, but rank %d called %s",
				s.rank, mine, rank, theirs)
		case signature != mySignature:
			call.Invalid = fmt.Errorf("ranks disagree on the type: rank %d passed %v, but rank %d passed %s",
				s.rank, call.elem, rank, name)
		}
	}
	if err == nil && call.Invalid == nil && call.varying {
		return s.compareCounts(ctx)
	}
	return err
}

// ResultObserver returns nil unless the rank has an observer. Otherwise it returns what to call once the collective
// that Start has just started has succeeded. The observer thus sees results in the program's order.
func (c *Comm) ResultObserver() func() {
	if c.rt.Config.Observer == nil {
		return nil
	}
	call := c.coll.call
	return func() { c.observeResult(&call) }
}

// observeResult shows the rank's observer what a collective gave this rank.
func (c *Comm) observeResult(call *Call) {
	observer := c.rt.Config.Observer
	// Exscan leaves rank 0's buffer alone, and a restarted rank makes other context IDs.
	if observer != nil && len(call.Recv) > 0 && (call.Kind != coll.Exscan || c.rank > 0) && call.elem != splitEntryType {
		// The length is left out of the name, so that results of different lengths are compared.
		what := fmt.Sprintf("the result of %v with root %d", call.Kind, call.Root)
		observer.Output(what, codec.HashMemory(call.elem, call.Recv))
	}
}

// describe puts into words the arguments on which all ranks must agree.
func (c *Call) describe() string {
	if c.halo != nil {
		return "ExchangeHalo with " + c.halo.What // It matches an IexchangeHalo.
	}
	length := c.Blocks.Size
	switch c.Kind {
	case coll.Barrier:
		return c.name()
	case coll.Bcast:
		length = len(c.Recv)
	case coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan:
		length = len(c.Send)
	default:
	}
	text := fmt.Sprintf("%v with length %d of %d-byte elements", c.name(), length/c.Elem, c.Elem)
	if c.varying || c.Blocks.Offsets != nil {
		text = fmt.Sprintf("%v of %d-byte elements", c.name(), c.Elem)
	}
	if c.Kind == coll.Bcast || c.Kind == coll.Reduce || c.Kind == coll.Gather || c.Kind == coll.Scatter {
		text += fmt.Sprint(" and root ", c.Root)
	}
	return text
}
