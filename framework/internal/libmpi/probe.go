package libmpi

import (
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// Probe is MPI_Probe.
func Probe(source, tag int, c *Comm, status *Status) error {
	from, err := c.from(source, tag)
	if err != nil {
		return err
	}
	found, err := c.peers.Probe(ctx, from.peer, from.tag)
	status.describe(found)
	return err
}

// Iprobe is MPI_Iprobe.
func Iprobe(source, tag int, c *Comm, flag Out, status *Status) error {
	from, err := c.from(source, tag)
	if err != nil {
		return err
	}
	found, ok, err := c.peers.Iprobe(ctx, from.peer, from.tag)
	flag.SetBool(ok)
	if ok {
		status.describe(found)
	}
	return err
}

// A message is one that a matched probe has set aside.
type message struct {
	from route // It leads to this message and no other.
	comm *Comm
}

var messages = table[message]{noun: "message", null: messageNull, class: errRequest}

// claim sets aside the first message that fits, and reports whether there was one.
func (c *Comm) claim(from route, handle *Handle, status *Status) (bool, error) {
	if from.peer == comm.NoRank {
		*handle = messageNoProc
		status.describe(comm.NoMessage)
		return true, nil
	}
	var found p2p.Status
	var err error
	if from.core, found, err = c.peers.Claim(ctx, from.peer, from.tag); from.core == nil {
		*handle = messageNull
		return false, err
	}
	from.peer, from.tag = int(found.Source), int(found.Tag)
	*handle = messages.add(&message{from, c})
	status.describe(found)
	return true, nil
}

// Improbe is MPI_Improbe.
func Improbe(source, tag int, c *Comm, flag Out, message *Handle, status *Status) error {
	from, err := c.from(source, tag)
	if err != nil {
		return err
	}
	found, err := c.claim(from, message, status)
	flag.SetBool(found)
	return err
}

// Mprobe is MPI_Mprobe.
func Mprobe(source, tag int, c *Comm, message *Handle, status *Status) error {
	from, err := c.from(source, tag)
	for found := false; err == nil && !found; { // Another thread may claim the message first.
		if _, err = c.peers.Probe(ctx, from.peer, from.tag); err == nil {
			found, err = c.claim(from, message, status)
		}
	}
	return err
}

// takeMessage uses up a message's handle.
func takeMessage(handle *Handle) (*message, error) {
	if *handle == messageNoProc {
		*handle = messageNull
		return &message{route{world.peers, comm.NoRank, comm.AnyTag}, world}, nil
	}
	m, err := messages.lookup(*handle)
	if err == nil {
		messages.remove(*handle)
		*handle = messageNull
	}
	return m, err
}

// Mrecv is MPI_Mrecv.
func Mrecv(buf Buffer, message *Handle, status *Status) error {
	m, err := takeMessage(message)
	if err != nil {
		return err
	}
	return errorOn(&m.comm.object, m.from.recv(buf, status))
}

// Imrecv is MPI_Imrecv.
func Imrecv(buf Buffer, message *Handle) (request Handle, err error) {
	m, err := takeMessage(message)
	if err != nil {
		return 0, err
	}
	request, err = m.comm.started(m.from.startRecv(buf))
	return request, errorOn(&m.comm.object, err)
}
