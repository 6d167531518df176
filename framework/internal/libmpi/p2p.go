package libmpi

import (
	"cmp"

	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// A route is the communicator, the peer and the tag of a transfer, as package comm knows them.
type route struct {
	core      *comm.Comm
	peer, tag int
}

func checkTag(tag int) error {
	if tag < 0 {
		return errorf(errTag, "the tag is %d, which is negative", tag)
	}
	return nil
}

func (c *Comm) badPeer(role string, rank int) error {
	group := "communicator"
	if c.isInter() {
		group = "remote group"
	}
	return errorf(errRank, "%s rank %d is out of range: the %s has ranks 0 to %d", role, rank, group, c.peers.Size()-1)
}

// to checks the destination and the tag of a send.
func (c *Comm) to(dest, tag int) (route, error) {
	switch {
	case tag < 0:
		return route{}, checkTag(tag)
	case uint(dest) < uint(c.peers.Size()):
		return route{c.peers, dest, tag}, nil
	case dest == procNull:
		return route{c.peers, comm.NoRank, tag}, nil
	}
	return route{}, c.badPeer("destination", dest)
}

// from checks the source and the tag of a receive.
func (c *Comm) from(source, tag int) (route, error) {
	r := route{c.peers, source, tag}
	if tag == anyTag {
		r.tag = comm.AnyTag
	}
	switch {
	case tag < anyTag:
		return route{}, checkTag(tag)
	case uint(source) < uint(c.peers.Size()):
		return r, nil
	case source == anySource:
		r.peer = comm.AnySource
		return r, nil
	case source == procNull:
		r.peer = comm.NoRank
		return r, nil
	}
	return route{}, c.badPeer("source", source)
}

// describe fills in the status of a receive or a probe.
func (s *Status) describe(message p2p.Status) {
	if message.Source == comm.NoRank {
		message.Source, message.Tag = procNull, anyTag
	}
	s.set(message.Source, message.Tag, message.Size-message.Lost)
}

func (r route) send(buf Buffer, mode p2p.Mode) error {
	if data, ok := buf.contiguous(); ok {
		return r.core.Send(ctx, data, byteType, r.peer, r.tag, mode)
	}
	data := buf.layout()
	return r.core.SendBuffer(ctx, &data, byteType, r.peer, r.tag, mode)
}

func (r route) recv(buf Buffer, status *Status) (err error) {
	var message p2p.Status
	if data, ok := buf.contiguous(); ok {
		message, err = r.core.Recv(ctx, data, byteType, r.peer, r.tag)
	} else {
		data := buf.layout()
		message, err = r.core.RecvBuffer(ctx, &data, byteType, r.peer, r.tag)
	}
	status.describe(message)
	return err
}

func (r route) startSend(buf Buffer, mode p2p.Mode) (op operation, err error) {
	op.role = sending
	if data, ok := buf.contiguous(); ok {
		op.transfer, err = r.core.Isend(ctx, data, byteType, r.peer, r.tag, mode)
	} else {
		data := buf.layout()
		op.transfer, err = r.core.IsendBuffer(ctx, &data, byteType, r.peer, r.tag, mode)
	}
	return op, err
}

func (r route) startRecv(buf Buffer) (op operation, err error) {
	op.role = receiving
	if data, ok := buf.contiguous(); ok {
		op.transfer, err = r.core.Irecv(ctx, data, r.peer, r.tag)
	} else {
		data := buf.layout()
		op.transfer, err = r.core.IrecvBuffer(ctx, &data, r.peer, r.tag)
	}
	if r.core.Checking() {
		op.finish = func(s *Status, err error) error {
			data := buf.layout()
			return r.core.CheckBufferType(&data, byteType, p2p.Status{Source: s.source, Tag: s.tag, Size: s.size()}, err)
		}
	}
	return op, err
}

// Send, Recv, Isend and Irecv have a fast path straight to the engine, as their namesakes in package mpi do.

// Send is MPI_Send, and also MPI_Rsend.
func Send(buf Buffer, dest, tag int, c *Comm) error {
	if data, ok := buf.contiguous(); ok && c.peers.Fast(dest, tag) {
		engine, peer, v := c.peers.Route(dest, c.peers.Rank(), tag)
		return engine.Send(ctx, peer, v, data, p2p.Standard)
	}
	to, err := c.to(dest, tag)
	if err != nil {
		return err
	}
	return to.send(buf, p2p.Standard)
}

// Ssend is MPI_Ssend.
func Ssend(buf Buffer, dest, tag int, c *Comm) error {
	to, err := c.to(dest, tag)
	if err != nil {
		return err
	}
	return to.send(buf, p2p.Synchronous)
}

// Recv is MPI_Recv.
func Recv(buf Buffer, source, tag int, c *Comm, status *Status) error {
	if data, ok := buf.contiguous(); ok && c.peers.Fast(source, tag) {
		engine, peer, v := c.peers.Route(source, source, tag)
		message, err := engine.Recv(ctx, peer, v, data)
		status.describe(message)
		return err
	}
	from, err := c.from(source, tag)
	if err != nil {
		return err
	}
	return from.recv(buf, status)
}

// started gives the program a request for an operation, unless that has failed to start.
func (c *Comm) started(op operation, err error) (Handle, error) {
	if err != nil {
		return 0, err
	}
	return takeRequest(&c.object).begin(op), nil
}

// Isend is MPI_Isend, and also MPI_Irsend.
func Isend(buf Buffer, dest, tag int, c *Comm) (request Handle, err error) {
	if data, ok := buf.contiguous(); ok && c.peers.Fast(dest, tag) {
		engine, peer, v := c.peers.Route(dest, c.peers.Rank(), tag)
		transfer, err := engine.Isend(ctx, peer, v, data, p2p.Standard)
		return c.started(operation{transfer: transfer, role: sending}, err)
	}
	to, err := c.to(dest, tag)
	if err != nil {
		return 0, err
	}
	return c.started(to.startSend(buf, p2p.Standard))
}

// Issend is MPI_Issend.
func Issend(buf Buffer, dest, tag int, c *Comm) (request Handle, err error) {
	to, err := c.to(dest, tag)
	if err != nil {
		return 0, err
	}
	return c.started(to.startSend(buf, p2p.Synchronous))
}

// Irecv is MPI_Irecv.
func Irecv(buf Buffer, source, tag int, c *Comm) (request Handle, err error) {
	if data, ok := buf.contiguous(); ok && c.peers.Fast(source, tag) {
		engine, peer, v := c.peers.Route(source, source, tag)
		transfer, err := engine.Irecv(ctx, peer, v, data)
		return c.started(operation{transfer: transfer, role: receiving}, err)
	}
	from, err := c.from(source, tag)
	if err != nil {
		return 0, err
	}
	return c.started(from.startRecv(buf))
}

// Sendrecv is MPI_Sendrecv.
func Sendrecv(send Buffer, dest, sendTag int, recv Buffer, source, recvTag int, c *Comm, status *Status) error {
	to, sendErr := c.to(dest, sendTag)
	from, recvErr := c.from(source, recvTag)
	if sendErr != nil || recvErr != nil {
		return cmp.Or(sendErr, recvErr)
	}
	if out, ok := send.contiguous(); ok {
		if in, ok := recv.contiguous(); ok {
			message, err := c.peers.Sendrecv(ctx, out, to.peer, to.tag, in, from.peer, from.tag, byteType)
			status.describe(message)
			return err
		}
	}
	op, err := to.startSend(send, p2p.Standard)
	return exchange(op.transfer, err, from, recv, status)
}

// exchange does a receive beside a send that has just been started, unless that has failed with err.
func exchange(sending p2p.Handle, err error, from route, recv Buffer, status *Status) error {
	if err != nil {
		return err
	}
	recvErr := from.recv(recv, status)
	if sending.Valid() {
		_, err = sending.Wait()
	}
	return cmp.Or(recvErr, err)
}

// SendrecvReplace is MPI_Sendrecv_replace.
func SendrecvReplace(buf Buffer, dest, sendTag, source, recvTag int, c *Comm, status *Status) error {
	to, sendErr := c.to(dest, sendTag)
	from, recvErr := c.from(source, recvTag)
	if sendErr != nil || recvErr != nil {
		return cmp.Or(sendErr, recvErr)
	}
	sending, err := to.startCopy(buf)
	return exchange(sending, err, from, buf, status)
}

// startCopy starts to send a copy of the buffer.
func (r route) startCopy(buf Buffer) (p2p.Handle, error) {
	data, packed := buf.layout(), make([]byte, buf.size())
	data.Pack(packed, 0)
	return r.core.Isend(ctx, packed, byteType, r.peer, r.tag, p2p.Standard)
}
