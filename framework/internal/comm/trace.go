package comm

import (
	"cmp"
	"context"
	"reflect"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/tracer"
	"github.com/mca/mca/framework/trace"
)

// A traced rank keeps off the fast path, so that path has no hook. A message's other paths have two: beginSpan, and
// one of the functions here if the communicator has a tracer. Calls that never reach the engine are not traced.
// counted.go has a shorter path for a tracer that wants only totals.

var (
	sendCall     = tracer.NewCall("Send")
	ssendCall    = tracer.NewCall("Ssend")
	isendCall    = tracer.NewCall("Isend")
	issendCall   = tracer.NewCall("Issend")
	recvCall     = tracer.NewCall("Recv")
	irecvCall    = tracer.NewCall("Irecv")
	sendrecvCall = tracer.NewCall("Sendrecv")
	probeCall    = tracer.NewCall("Probe")
	iprobeCall   = tracer.NewCall("Iprobe")
	dupCall      = tracer.NewCall("Dup")
	splitCall    = tracer.NewCall("Split")

	subCall       = tracer.NewCall("Sub")
	shareCall     = tracer.NewCall("Share")
	announceCall  = tracer.NewCall("Announce")
	transfersCall = tracer.NewCall("Transfers")
	haloCall      = tracer.NewCall("ExchangeHalo")
	ihaloCall     = tracer.NewCall("IexchangeHalo")

	collectiveCalls = declareCollectives()
)

// collectiveForms are the names of one kind of collective.
type collectiveForms struct{ plain, varying, nonblocking, nonblockingVarying tracer.Call }

func declareCollectives() (all [coll.Alltoall + 1]collectiveForms) {
	for kind := range coll.Kind(len(all)) {
		name, iname := kind.String(), NonblockingName(kind)
		all[kind] = collectiveForms{
			tracer.NewCall(name), tracer.NewCall(name + "v"), tracer.NewCall(iname), tracer.NewCall(iname + "v"),
		}
	}
	return all
}

func collectiveCall(call *Call, nonblocking bool) tracer.Call {
	forms := &collectiveCalls[call.Kind]
	switch varying := call.varying || call.Blocks.Offsets != nil; {
	case varying && nonblocking:
		return forms.nonblockingVarying
	case varying:
		return forms.varying
	case nonblocking:
		return forms.nonblocking
	}
	return forms.plain
}

// Traced reports whether the communicator's calls are traced. Those of a fork never are, since the program does not
// wait in them.
func (c *Comm) Traced() bool { return c.tracer != nil }

// Trace begins a call that is neither a message nor a collective, and that addresses so many bytes to a member or to
// NoRank. A call that must be quick asks Traced first.
func (c *Comm) Trace(call tracer.Call, peer, bytes int) (end func()) {
	if c.tracer == nil {
		return func() {}
	}
	span := c.tracer.Begin()
	return func() { c.tracer.End(span, call, c.describe(trace.Call, peer, trace.None, bytes)) }
}

// TraceWait has the program's wait for a handle traced.
func (c *Comm) TraceWait(h p2p.Handle, peer int) {
	if c.tracer != nil {
		h.Mark(c.describe(trace.Call, peer, trace.None, 0), nil)
	}
}

// Region starts a region of the program.
func (c *Comm) Region(name string) (end func()) {
	if c.tracer == nil {
		return func() {}
	}
	return c.tracer.Region(c.traceID, name)
}

// beginSpan must stay small enough to be inlined.
func (c *Comm) beginSpan() (s tracer.Span) {
	if c.tracer != nil {
		s = c.tracer.Begin()
	}
	return s
}

// describe takes a peer and a tag as the program gave them, wildcards included.
func (c *Comm) describe(kind trace.Kind, peer, tag, bytes int) tracer.What {
	what := tracer.What{Kind: kind, Comm: c.traceID, Peer: trace.None, Tag: max(tag, trace.None), Bytes: bytes}
	if peer >= 0 {
		what.Peer = c.WorldRank(peer)
	}
	return what
}

func (c *Comm) describeSend(dest, tag, bytes int, err error) tracer.What {
	if err != nil {
		return c.describe(trace.Call, dest, tag, 0)
	}
	return c.describe(trace.Send, dest, tag, bytes)
}

func (c *Comm) traceSend(span tracer.Span, dest, tag, bytes int, mode p2p.Mode, err error) {
	call := sendCall
	if mode == p2p.Synchronous {
		call = ssendCall
	}
	c.tracer.End(span, call, c.describeSend(dest, tag, bytes, err))
}

func (c *Comm) traceIsend(span tracer.Span, dest, tag, bytes int, mode p2p.Mode, h p2p.Handle, err error) {
	call := isendCall
	if mode == p2p.Synchronous {
		call = issendCall
	}
	h.Mark(c.describe(trace.Call, dest, tag, 0), nil)
	c.tracer.End(span, call, c.describeSend(dest, tag, bytes, err))
}

func (c *Comm) traceRecv(span tracer.Span, call tracer.Call, source, tag int, s p2p.Status, err error) {
	c.tracer.End(span, call, p2p.Received(c.describe(trace.Receive, source, tag, 0), c.group, s, err))
}

func (c *Comm) traceIrecv(span tracer.Span, source, tag int, h p2p.Handle) {
	h.Mark(c.describe(trace.Receive, source, tag, 0), c.group)
	c.tracer.End(span, irecvCall, c.describe(trace.Call, source, tag, 0))
}

// runTraced is Run.
func (c *Comm) runTraced(ctx context.Context, invalid error) error {
	call := &c.coll.call
	call.Traced = true
	what := c.describeCollective(call, invalid)
	// The program's operator may panic.
	defer c.tracer.EndCollective(c.tracer.Begin(), cmp.Or(call.traceAs, collectiveCall(call, false)), what)
	return c.Run(ctx, invalid)
}

// startTraced is Start.
func (c *Comm) startTraced(ctx context.Context, invalid error) (p2p.Handle, error) {
	call := &c.coll.call
	call.Traced = true
	defer c.tracer.EndCollective(c.tracer.Begin(), collectiveCall(call, true), c.describeCollective(call, invalid))
	h, err := c.Start(ctx, invalid)
	c.TraceWait(h, NoRank)
	return h, err
}

// describeHalo also counts what the plan, which may be nil, has for each neighbour.
func (c *Comm) describeHalo(halo *Halo) tracer.What {
	what := c.describe(trace.Call, trace.None, trace.None, 0)
	for i := 0; halo != nil && i < len(halo.Sends); i++ {
		if region := &halo.Sends[i]; region.Peer != c.rank {
			c.tracer.Address(c.WorldRank(region.Peer), region.Layout.Size())
			what.Bytes += region.Layout.Size()
		}
	}
	return what
}

// describeTransfers also counts what they have for each member.
func (c *Comm) describeTransfers(sends []Transfer) tracer.What {
	what := c.describe(trace.Call, trace.None, trace.None, 0)
	for i := range sends {
		if t := &sends[i]; t.Peer != NoRank {
			c.tracer.Address(c.WorldRank(t.Peer), t.Data.Size())
			what.Bytes += t.Data.Size()
		}
	}
	return what
}

// describeCollective also counts what the call has for each member. Its bytes are those of its longer buffer.
func (c *Comm) describeCollective(call *Call, invalid error) tracer.What {
	what := c.describe(trace.Call, trace.None, trace.None, 0)
	if invalid != nil || call.Invalid != nil || call.traceAs == dupCall || call.traceAs == splitCall {
		return what
	}
	sent := len(call.Send)
	for _, slice := range call.SendSlices {
		sent += len(slice)
	}
	what.Bytes = max(sent, len(call.Recv))
	address := func(bytes func(rank int) int) {
		for rank := range c.size {
			if n := bytes(rank); n > 0 && rank != c.rank {
				c.tracer.Address(c.WorldRank(rank), n)
			}
		}
	}
	switch isRoot := c.rank == call.Root; {
	case call.Kind == coll.Bcast && isRoot:
		address(func(int) int { return len(call.Recv) })
	case call.Kind == coll.Gather && !isRoot:
		c.tracer.Address(c.WorldRank(call.Root), sent)
	case call.Kind == coll.Allgather:
		address(func(int) int { return sent })
	case call.Kind == coll.Scatter && isRoot:
		address(func(rank int) int { return call.Blocks.Start(rank+1) - call.Blocks.Start(rank) })
	case call.Kind == coll.Alltoall:
		address(func(rank int) int { return call.SendBlocks.Start(rank+1) - call.SendBlocks.Start(rank) })
	}
	switch call.Kind {
	case coll.Bcast, coll.Reduce, coll.Gather, coll.Scatter:
		what.Peer = c.WorldRank(call.Root)
	default:
	}
	return what
}

// ProtectBarrier is the barrier that Protect needs, which is traced as a part of that call.
func (c *Comm) ProtectBarrier(ctx context.Context) error {
	call, err := c.Begin(coll.Barrier, 0, reflect.TypeFor[byte](), 1)
	if err != nil {
		return err
	}
	defer c.End()
	call.Traced = true
	return c.Run(ctx, nil)
}
