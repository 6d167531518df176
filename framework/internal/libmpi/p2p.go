package libmpi

import (
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

func (c *Comm) badRank(role string, rank int) error {
	group := "communicator"
	if c.isInter() {
		group = "remote group"
	}
	return errorf(errRank, "%s rank %d is out of range: the %s has ranks 0 to %d", role, rank, group, c.peers.Size()-1)
}

func badTag(tag int) error { return errorf(errTag, "the tag is %d, which is negative", tag) }

// checkSend returns the destination as package comm knows it.
func (c *Comm) checkSend(dest, tag int) (int, error) {
	switch {
	case tag < 0:
		return 0, badTag(tag)
	case uint(dest) < uint(c.peers.Size()):
		return dest, nil
	case dest == procNull:
		return comm.NoRank, nil
	}
	return 0, c.badRank("destination", dest)
}

// checkRecv returns the source and the tag as package comm knows them.
func (c *Comm) checkRecv(source, tag int) (int, int, error) {
	if tag == anyTag {
		tag = comm.AnyTag
	} else if tag < 0 {
		return 0, 0, badTag(tag)
	}
	switch {
	case uint(source) < uint(c.peers.Size()):
		return source, tag, nil
	case source == anySource:
		return comm.AnySource, tag, nil
	case source == procNull:
		return comm.NoRank, tag, nil
	}
	return 0, 0, c.badRank("source", source)
}

// describe fills in the status of a receive or a probe.
func (s *Status) describe(message p2p.Status) {
	if message.Source == comm.NoRank {
		message.Source, message.Tag = procNull, anyTag
	}
	s.set(message.Source, message.Tag, message.Size-message.Lost)
}

// Send is MPI_Send.
func Send(buf Buffer, dest, tag int, c *Comm) error {
	dest, err := c.checkSend(dest, tag)
	if err != nil {
		return err
	}
	b := buf.layout()
	return c.peers.Send(ctx, b.Packed(), byteType, dest, tag, p2p.Standard)
}

// Recv is MPI_Recv.
func Recv(buf Buffer, source, tag int, c *Comm, status *Status) error {
	source, tag, err := c.checkRecv(source, tag)
	if err != nil {
		return err
	}
	data, _ := buf.contiguous()
	message, err := c.peers.Recv(ctx, data, byteType, source, tag)
	status.describe(message)
	return err
}
