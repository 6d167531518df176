package comm

import (
	"context"
	"reflect"

	"github.com/mca/mca/framework/internal/layout"
	"github.com/mca/mca/framework/internal/p2p"
)

// These calls are their namesakes for data that may be scattered. None keeps its pointer to the layout.Buffer.

// prepareSendBuffer is prepareSend. Only a rank that checks or observes its messages packs them whole.
func (c *Comm) prepareSendBuffer(ctx context.Context, data *layout.Buffer, elem reflect.Type, dest, tag int) error {
	if !c.checking && c.rt.Config.Observer == nil {
		return c.checkSend(dest, tag)
	}
	return c.prepareSend(ctx, data.Packed(), elem, dest, tag)
}

// SendBuffer sends data to a member, and returns when its memory may be reused.
func (c *Comm) SendBuffer(
	ctx context.Context, data *layout.Buffer, elem reflect.Type, dest, tag int, mode p2p.Mode,
) error {
	if err := c.prepareSendBuffer(ctx, data, elem, dest, tag); err != nil || dest == NoRank {
		return err
	}
	span := c.beginSpan()
	err := c.engine.SendBuffer(ctx, c.WorldRank(dest), c.envelope(c.rank, tag), data, mode)
	if c.tracer != nil {
		c.traceSend(span, dest, tag, data.Size(), mode, err)
	}
	return err
}

// IsendBuffer starts a SendBuffer. For NoRank it returns the zero Handle.
func (c *Comm) IsendBuffer(
	ctx context.Context, data *layout.Buffer, elem reflect.Type, dest, tag int, mode p2p.Mode,
) (p2p.Handle, error) {
	if err := c.prepareSendBuffer(ctx, data, elem, dest, tag); err != nil || dest == NoRank {
		return p2p.Handle{}, err
	}
	span := c.beginSpan()
	h, err := c.engine.IsendBuffer(ctx, c.WorldRank(dest), c.envelope(c.rank, tag), data, mode)
	if c.tracer != nil {
		c.traceIsend(span, dest, tag, data.Size(), mode, h, err)
	}
	return h, err
}

// RecvBuffer waits for a message, and unpacks it into data.
func (c *Comm) RecvBuffer(
	ctx context.Context, data *layout.Buffer, elem reflect.Type, source, tag int,
) (p2p.Status, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return NoMessage, err
	}
	span := c.beginSpan()
	s, err := c.engine.RecvBuffer(ctx, peer, v, data)
	if c.tracer != nil {
		c.traceRecv(span, recvCall, source, tag, s, err)
	}
	return s, c.CheckBufferType(data, elem, s, err)
}

// IrecvBuffer starts a receive, whose outcome the caller passes to CheckBufferType. For NoRank it returns the
// zero Handle.
func (c *Comm) IrecvBuffer(ctx context.Context, data *layout.Buffer, source, tag int) (p2p.Handle, error) {
	peer, v, err := c.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return p2p.Handle{}, err
	}
	span := c.beginSpan()
	h, err := c.engine.IrecvBuffer(ctx, peer, v, data)
	if c.tracer != nil {
		c.traceIrecv(span, source, tag, h)
	}
	return h, err
}

// CheckBufferType is CheckType for a receive into data.
func (c *Comm) CheckBufferType(data *layout.Buffer, elem reflect.Type, s p2p.Status, err error) error {
	if !c.checking {
		return err
	}
	return c.CheckType(data.Packed(), elem, s, err)
}
