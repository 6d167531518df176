package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/trace"
)

// These are the special ranks and tags, which package mpi documents.
const (
	AnySource = -1_000_001
	AnyTag    = -1_000_002
	NoRank    = -1_000_003
)

// NoMessage is the status of a receive that did not start, because its source is NoRank or an argument is bad.
var NoMessage = p2p.Status{Source: NoRank, Tag: AnyTag}

// Fast reports whether a send or receive needs no more checking and no observing. Its caller may then save a call
// by going straight to the engine, with Route. Both must stay small enough to be inlined.
func (c *Comm) Fast(peer, tag int) bool {
	return uint64(peer) < c.fastSize.Load() && uint(tag) <= math.MaxInt32
}

// Route returns the engine, the peer's world rank, and the envelope of a message from source.
func (c *Comm) Route(peer, source, tag int) (*p2p.Engine, int, p2p.Envelope) {
	return c.engine, c.WorldRank(peer), c.envelope(source, tag)
}

func (c *Comm) envelope(source, tag int) p2p.Envelope {
	return p2p.Envelope{Context: c.contextID, Source: int32(source), Tag: int32(tag)}
}

// checkSend validates a send.
func (c *Comm) checkSend(dest, tag int) error {
	switch err := c.Err(); {
	case err != nil:
		return err
	case uint(tag) > math.MaxInt32:
		return badTag(tag)
	case uint(dest) >= uint(c.size) && dest != NoRank:
		return c.badRank("destination", dest)
	}
	return nil
}

// CheckRecv validates a receive. It returns the envelope to match, and the source's world rank, p2p.Any or NoRank.
func (c *Comm) CheckRecv(source, tag int) (peer int, v p2p.Envelope, err error) {
	if err := c.Err(); err != nil {
		return 0, v, err
	}
	v = c.envelope(source, tag)
	if tag == AnyTag {
		v.Tag = p2p.Any
	} else if uint(tag) > math.MaxInt32 {
		return 0, v, badTag(tag)
	}
	switch {
	case uint(source) < uint(c.size):
		return c.WorldRank(source), v, nil
	case source == AnySource:
		v.Source = p2p.Any
		return p2p.Any, v, nil
	case source == NoRank:
		return NoRank, v, nil
	}
	return 0, v, c.badRank("source", source)
}

func badTag(tag int) error {
	if tag == AnyTag {
		return errors.New("only a receive can have the tag AnyTag")
	}
	return fmt.Errorf("tag %d is out of range: tags run from 0 to %d", tag, math.MaxInt32)
}

// prepareSend validates a send, and shows it to whoever observes the rank.
func (c *Comm) prepareSend(ctx context.Context, buf []byte, elem reflect.Type, dest, tag int) error {
	if err := c.checkSend(dest, tag); err != nil || dest == NoRank || !c.observed {
		return err
	}
	return c.observeSend(ctx, buf, elem, dest, tag)
}

// Send sends buf to a member, and returns when buf may be reused.
func (c *Comm) Send(ctx context.Context, buf []byte, elem reflect.Type, dest, tag int, mode p2p.Mode) error {
	if err := c.prepareSend(ctx, buf, elem, dest, tag); err != nil || dest == NoRank {
		return err
	}
	if c.tracer != nil {
		return c.SendTraced(ctx, buf, dest, tag, mode)
	}
	return c.engine.Send(ctx, c.WorldRank(dest), c.envelope(c.rank, tag), buf, mode)
}

// Isend starts a Send. For NoRank it returns the zero Handle.
func (c *Comm) Isend(
	ctx context.Context, buf []byte, elem reflect.Type, dest, tag int, mode p2p.Mode,
) (p2p.Handle, error) {
	if err := c.prepareSend(ctx, buf, elem, dest, tag); err != nil || dest == NoRank {
		return p2p.Handle{}, err
	}
	span := c.beginSpan()
	h, err := c.engine.Isend(ctx, c.WorldRank(dest), c.envelope(c.rank, tag), buf, mode)
	if c.tracer != nil {
		c.traceIsend(span, dest, tag, len(buf), mode, h, err)
	}
	return h, err
}

// Recv waits for a message, and puts it at the start of buf.
func (c *Comm) Recv(ctx context.Context, buf []byte, elem reflect.Type, source, tag int) (p2p.Status, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return NoMessage, err
	}
	span := c.beginSpan()
	s, err := c.engine.Recv(ctx, peer, v, buf)
	if c.tracer != nil {
		c.traceRecv(span, recvCall, source, tag, s, err)
	}
	return s, c.CheckType(buf, elem, s, err)
}

// Irecv starts a receive, whose outcome the caller passes to CheckType. For NoRank it returns the zero Handle.
func (c *Comm) Irecv(ctx context.Context, buf []byte, source, tag int) (p2p.Handle, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return p2p.Handle{}, err
	}
	span := c.beginSpan()
	h, err := c.engine.Irecv(ctx, peer, v, buf)
	if c.tracer != nil {
		c.traceIrecv(span, source, tag, h)
	}
	return h, err
}

// RecvGrow receives a message of any size into the buffer that grow returns for it. The caller passes its
// outcome to CheckType.
func (c *Comm) RecvGrow(ctx context.Context, grow func(size int) []byte, source, tag int) (p2p.Status, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return NoMessage, err
	}
	span := c.beginSpan()
	s, err := c.engine.RecvGrow(ctx, peer, v, grow)
	if c.tracer != nil {
		c.traceRecv(span, recvCall, source, tag, s, err)
	}
	return s, err
}

// IrecvGrow starts a RecvGrow. For NoRank it returns the zero Handle.
func (c *Comm) IrecvGrow(ctx context.Context, grow func(size int) []byte, source, tag int) (p2p.Handle, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return p2p.Handle{}, err
	}
	span := c.beginSpan()
	h, err := c.engine.IrecvGrow(ctx, peer, v, grow)
	if c.tracer != nil {
		c.traceIrecv(span, source, tag, h)
	}
	return h, err
}

// Sendrecv sends and receives at the same time. The buffers must not overlap.
func (c *Comm) Sendrecv(
	ctx context.Context, send []byte, dest, sendTag int, recv []byte, source, recvTag int, elem reflect.Type,
) (p2p.Status, error) {
	peer, in, err := c.CheckRecv(source, recvTag)
	if err != nil || source == NoRank || !c.Fast(dest, sendTag) {
		switch err := cmp.Or(c.checkSend(dest, sendTag), err); {
		case err != nil:
			return NoMessage, err
		case dest == NoRank:
			return c.Recv(ctx, recv, elem, source, recvTag)
		case source == NoRank:
			return NoMessage, c.Send(ctx, send, elem, dest, sendTag, p2p.Standard)
		}
		if err := c.prepareSend(ctx, send, elem, dest, sendTag); err != nil {
			return NoMessage, err
		}
	}
	span := c.beginSpan()
	s, sendErr, recvErr := c.engine.Exchange(ctx, c.WorldRank(dest), c.envelope(c.rank, sendTag), send, peer, in, recv)
	if c.tracer != nil {
		c.tracer.Also(span, sendrecvCall, c.describeSend(dest, sendTag, len(send), sendErr))
		c.traceRecv(span, sendrecvCall, source, recvTag, s, recvErr)
	}
	if c.checking {
		recvErr = c.CheckType(recv, elem, s, recvErr)
	}
	switch {
	case sendErr == nil && recvErr != nil:
		return s, fmt.Errorf("sent, but the receive failed: %w", recvErr)
	case sendErr != nil && recvErr == nil:
		return s, fmt.Errorf("received, but the send failed: %w", sendErr)
	}
	return s, sendErr
}

// Probe waits for a message, and describes it without receiving it.
func (c *Comm) Probe(ctx context.Context, source, tag int) (p2p.Status, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return NoMessage, err
	}
	span := c.beginSpan()
	s, err := c.engine.Probe(ctx, peer, v)
	if c.tracer != nil {
		c.tracer.End(span, probeCall, c.describe(trace.Call, source, tag, 0))
	}
	return s, err
}

// Iprobe is Probe without the wait. It reports whether a message is there.
func (c *Comm) Iprobe(ctx context.Context, source, tag int) (p2p.Status, bool, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return NoMessage, err == nil, err
	}
	span := c.beginSpan()
	s, found, err := c.engine.Iprobe(ctx, peer, v)
	if c.tracer != nil {
		c.tracer.EndPoll(span, iprobeCall)
	}
	return s, found, err
}
