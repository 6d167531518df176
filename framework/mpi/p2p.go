package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/p2p"
)

// Special ranks and tags. They are far below zero, so that an off-by-one error is caught.
const (
	AnySource = -1_000_001 // receive from any rank
	AnyTag    = -1_000_002 // receive with any tag
	NoRank    = -1_000_003 // a transfer with this rank does nothing
)

// Status describes a message that was received or probed.
type Status struct {
	Source, Tag int
	Count       int // in elements; after ErrTruncated, those that were kept
}

var nobody = Status{Source: NoRank, Tag: AnyTag}

// number spares the commonest element types the cost of reflection. A type that
// is too small or too loosely aligned for a pointer has none either.
func number[T any]() bool {
	if unsafe.Alignof(*new(T)) < unsafe.Alignof(uintptr(0)) {
		return true
	}
	switch any((*T)(nil)).(type) {
	case *float64, *int, *int64:
		return true
	}
	return false
}

func flat[T any]() error {
	if number[T]() || codec.Flat(reflect.TypeFor[T]()) {
		return nil
	}
	return fmt.Errorf("element type %v has pointers in it; use SendValue and its kin for such values", reflect.TypeFor[T]())
}

// plain reports whether a call has arguments that need no more checking or translating.
func (c *Comm) plain(rank, tag int) bool {
	return c != nil && uint(rank) < uint(c.plainSize) && uint(tag) <= math.MaxInt32 && c.problem.Load() == nil
}

func (c *Comm) envelope(source, tag int) p2p.Envelope {
	return p2p.Envelope{Context: c.context, Source: int32(source), Tag: int32(tag)}
}

// to checks the arguments of a send, and translates them for the engine.
func to[T any](c *Comm, dest, tag int) (peer int, v p2p.Envelope, err error) {
	if c == nil || c.problem.Load() != nil || !number[T]() {
		if err = cmp.Or(c.usable(), flat[T]()); err != nil {
			return 0, v, err
		}
	}
	switch {
	case uint(tag) > math.MaxInt32:
		return 0, v, badTag(tag)
	case dest == NoRank:
		return NoRank, v, nil
	case uint(dest) >= uint(c.size):
		return 0, v, c.badRank("destination", dest)
	}
	return c.world(dest), c.envelope(c.rank, tag), nil
}

// prepareSend is to, and also shows the message to whoever observes the rank.
func prepareSend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) (peer int, v p2p.Envelope, err error) {
	peer, v, err = to[T](c, dest, tag)
	if err == nil && peer != NoRank && c.observed {
		err = observeSend(ctx, c, buf, dest, tag)
	}
	return peer, v, err
}

// from is to for a receive.
func from[T any](c *Comm, source, tag int) (peer int, v p2p.Envelope, err error) {
	if c == nil || c.problem.Load() != nil || !number[T]() {
		if err = cmp.Or(c.usable(), flat[T]()); err != nil {
			return 0, v, err
		}
	}
	v = c.envelope(source, tag)
	if tag == AnyTag {
		v.Tag = p2p.Any
	} else if uint(tag) > math.MaxInt32 {
		return 0, v, badTag(tag)
	}
	switch {
	case uint(source) < uint(c.size):
		return c.world(source), v, nil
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

func (c *Comm) badRank(role string, rank int) error {
	return fmt.Errorf("%s rank %d is out of range: the communicator has ranks 0 to %d", role, rank, c.size-1)
}

// status counts in elements a message that was received.
func status(call string, s p2p.Status, err error, elem int) (Status, error) {
	out := Status{Source: int(s.Source), Tag: int(s.Tag)}
	if elem > 0 {
		if out.Count = s.Size - s.Lost; elem > 1 {
			out.Count /= elem
		}
		if err == nil && out.Count*elem != s.Size {
			err = fmt.Errorf("rank %d sent %d bytes, which is not a whole number of %d-byte elements; do both ranks use the same type?", s.Source, s.Size, elem)
		}
	}
	if err != nil {
		return out, wrap(call, err)
	}
	return out, nil
}

// Send sends buf to rank dest, and returns when buf may be reused. That may be
// before the message is received, and is for any 1,000 messages of up to 1 KiB.
func Send[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) error {
	return send(ctx, "Send", c, buf, dest, tag, p2p.Standard)
}

// Ssend is a synchronous Send: it returns only once a receive has matched it.
func Ssend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) error {
	return send(ctx, "Ssend", c, buf, dest, tag, p2p.Synchronous)
}

func send[T any](ctx context.Context, call string, c *Comm, buf []T, dest, tag int, mode p2p.Mode) error {
	if !number[T]() || !c.plain(dest, tag) {
		if peer, _, err := prepareSend(ctx, c, buf, dest, tag); err != nil || peer == NoRank {
			return wrap(call, err)
		}
	}
	if err := c.engine.Send(ctx, c.world(dest), c.envelope(c.rank, tag), codec.Bytes(buf), mode); err != nil {
		return wrap(call, err)
	}
	return nil
}

// Recv waits for a message from source with the tag, and puts it at the start of buf.
func Recv[T any](ctx context.Context, c *Comm, buf []T, source, tag int) (Status, error) {
	if !number[T]() || !c.plain(source, tag) {
		return recvSlowly(ctx, c, buf, source, tag)
	}
	s, err := c.engine.Recv(ctx, c.world(source), c.envelope(source, tag), codec.Bytes(buf))
	if err == nil && s.Size == len(buf)*codec.SizeOf[T]() && s.Size > 0 {
		return Status{int(s.Source), int(s.Tag), len(buf)}, nil
	}
	return status("Recv", s, err, codec.SizeOf[T]())
}

// recvSlowly is Recv for arguments that are not plain.
func recvSlowly[T any](ctx context.Context, c *Comm, buf []T, source, tag int) (Status, error) {
	peer, v, err := from[T](c, source, tag)
	if err != nil || peer == NoRank {
		return nobody, wrap("Recv", err)
	}
	s, err := c.engine.Recv(ctx, peer, v, codec.Bytes(buf))
	if c.checked {
		s, err = checkReceived(c, buf, s, err)
	}
	return status("Recv", s, err, codec.SizeOf[T]())
}

// RecvSlice receives a message of any length into a new slice. Unlike Probe and
// then Recv, it is safe while other goroutines receive.
func RecvSlice[T any](ctx context.Context, c *Comm, source, tag int) ([]T, Status, error) {
	return recvSlice[T](ctx, "RecvSlice", c, source, tag)
}

func recvSlice[T any](ctx context.Context, call string, c *Comm, source, tag int) ([]T, Status, error) {
	peer, v, err := from[T](c, source, tag)
	if err != nil || peer == NoRank {
		return nil, nobody, wrap(call, err)
	}
	var buf []T
	elem := codec.SizeOf[T]()
	s, err := c.engine.RecvGrow(ctx, peer, v, func(size int) []byte {
		buf = []T{} // Elements of no size take no bytes, so their number does not travel.
		if elem > 0 {
			buf = make([]T, (size+elem-1)/elem)
		}
		return codec.Bytes(buf)
	})
	s, err = checkReceived(c, buf, s, err)
	st, err := status(call, s, err, elem)
	return buf, st, err
}

// Sendrecv sends and receives at the same time, so that a ring of ranks cannot
// deadlock. The buffers may overlap. If the context ends, each half is
// taken back unless it has been matched, and the error says if one went through.
func Sendrecv[T any](ctx context.Context, c *Comm, send []T, dest, sendTag int, recv []T, source, recvTag int) (Status, error) {
	target, out, sendErr := to[T](c, dest, sendTag)
	origin, in, recvErr := from[T](c, source, recvTag)
	sendBytes, recvBytes := codec.Bytes(send), codec.Bytes(recv)
	switch {
	case sendErr != nil || recvErr != nil:
		return nobody, wrap("Sendrecv", cmp.Or(sendErr, recvErr))
	case target == NoRank:
		return Recv(ctx, c, recv, source, recvTag)
	case origin == NoRank:
		return nobody, Send(ctx, c, send, dest, sendTag)
	case overlap(sendBytes, recvBytes):
		sendBytes = append([]byte(nil), sendBytes...)
	}
	if c.observed {
		if err := observeSend(ctx, c, send, dest, sendTag); err != nil {
			return nobody, wrap("Sendrecv", err)
		}
	}
	s, sendErr, recvErr := c.engine.Exchange(ctx, target, out, sendBytes, origin, in, recvBytes)
	if c.checked {
		s, recvErr = checkReceived(c, recv, s, recvErr)
	}
	err := sendErr
	if sendErr == nil && recvErr != nil {
		err = fmt.Errorf("sent, but the receive failed: %w", recvErr)
	} else if sendErr != nil && recvErr == nil {
		err = fmt.Errorf("received, but the send failed: %w", err)
	}
	return status("Sendrecv", s, err, codec.SizeOf[T]())
}

// Probe waits for a message, and describes it without receiving it.
func Probe[T any](ctx context.Context, c *Comm, source, tag int) (Status, error) {
	peer, v, err := from[T](c, source, tag)
	if err != nil || peer == NoRank {
		return nobody, wrap("Probe", err)
	}
	s, err := c.engine.Probe(ctx, peer, v)
	return status("Probe", s, err, codec.SizeOf[T]())
}

// Iprobe is Probe without the wait. It reports whether a message is there.
func Iprobe[T any](ctx context.Context, c *Comm, source, tag int) (Status, bool, error) {
	peer, v, err := from[T](c, source, tag)
	if err != nil || peer == NoRank {
		return nobody, err == nil, wrap("Iprobe", err)
	}
	s, found, err := c.engine.Iprobe(ctx, peer, v)
	st, err := status("Iprobe", s, err, codec.SizeOf[T]())
	return st, found, err
}
