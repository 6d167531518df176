package comm

import (
	"context"
	"fmt"
	"slices"

	"github.com/mca/mca/framework/coll"
)

// Parts is a buffer of a variable-length collective. One that has a block for each rank also has Counts.
type Parts struct {
	Buf []byte
	// Counts has the number of elements in each block, and Displs the element at which each starts.
	// Without Displs the blocks lie back to back.
	Counts, Displs []int
}

// Vary fills in the buffers of the call that Begin started, whose blocks may differ in length and lie anywhere. It
// returns what is wrong with them, for Run or Start. The coll modules take blocks back to back, so others are staged.
//
// Only the root of a Gather or a Scatter needs the counts. Either buffer may be this rank's own block of the other.
func (c *Comm) Vary(send, recv Parts) (err error) {
	s, call := &c.coll, &c.coll.call
	call.varying = true
	if call.Invalid != nil {
		return call.Invalid
	}
	isRoot := c.rank == call.Root
	switch call.Kind {
	case coll.Gather, coll.Allgather:
		call.Send = send.Buf
		if call.Kind == coll.Gather && !isRoot {
			return nil
		}
		if err = s.varyRecv(recv); err == nil {
			err = s.checkOwnBlock("send", call.Send, "recvCounts", call.Recv)
		}
	case coll.Scatter, coll.ReduceScatter:
		call.Recv = recv.Buf
		if call.Kind == coll.Scatter && !isRoot {
			return nil
		}
		if call.Blocks, err = s.varySend(send); err == nil {
			err = s.checkOwnBlock("recv", call.Recv, "sendCounts", call.Send)
		}
	case coll.Alltoall:
		if call.SendBlocks, err = s.varySend(send); err == nil {
			err = s.varyRecv(recv)
		}
		if err == nil && len(call.SendBlocks.Of(call.Send, c.rank)) != len(call.Blocks.Of(call.Recv, c.rank)) {
			err = fmt.Errorf("wrong counts: rank %d sends itself %d elements, but expects %d",
				c.rank, send.Counts[c.rank], recv.Counts[c.rank])
		}
		call.Unalias()
	default:
		err = fmt.Errorf("%v has no variable-length form", call.Kind)
	}
	return err
}

// checkOwnBlock compares a rank's short buffer with its block of the long one, and keeps the two from overlapping
// unless they are the same.
func (s *collState) checkOwnBlock(name string, short []byte, counts string, long []byte) error {
	call := &s.call
	own := call.Blocks.Of(long, s.rank)
	if len(short) != len(own) {
		return fmt.Errorf("wrong buffer length: %s has %d elements, but %s[%d] is %d",
			name, len(short)/call.Elem, counts, s.rank, len(own)/call.Elem)
	}
	if !SameStart(short, own) || call.Kind == coll.ReduceScatter {
		call.Unalias()
	}
	return nil
}

func (s *collState) varySend(p Parts) (coll.Blocks, error) {
	blocks, packed, err := s.divide("send", p, &s.sendOffsets)
	if err == nil && packed == nil {
		packed = make([]byte, blocks.Start(s.size))
		for rank := range s.size {
			copy(blocks.Of(packed, rank), p.block(rank, s.call.elemSize))
		}
	}
	s.call.Send = packed
	return blocks, err
}

func (s *collState) varyRecv(p Parts) (err error) {
	call := &s.call
	call.Blocks, call.Recv, err = s.divide("recv", p, &s.recvOffsets)
	if err == nil && call.Recv == nil {
		call.Recv = make([]byte, call.Blocks.Start(s.size))
		call.staged = &Parts{p.Buf, slices.Clone(p.Counts), slices.Clone(p.Displs)}
	}
	return err
}

// divide checks that the blocks fit their buffer, and returns how they lie when back to back, reusing offsets.
// If that is how they do lie, it also returns their part of the buffer, and otherwise nil.
func (s *collState) divide(name string, p Parts, offsets *[]int) (_ coll.Blocks, packed []byte, _ error) {
	if len(p.Counts) != s.size || p.Displs != nil && len(p.Displs) != s.size {
		return coll.Blocks{}, nil, fmt.Errorf("wrong counts: %sCounts has %d entries, but needs one for each of the %d ranks",
			name, len(p.Counts), s.size)
	}
	size, room := s.call.elemSize, len(p.Buf)/s.call.Elem
	starts, first, total, adjoining := append((*offsets)[:0], 0), 0, 0, true
	for rank, count := range p.Counts {
		at := total
		if p.Displs != nil {
			at = p.Displs[rank]
		}
		switch {
		case count < 0:
			return coll.Blocks{}, nil, fmt.Errorf("wrong counts: %sCounts[%d] is %d", name, rank, count)
		case count == 0 || size == 0:
			count = 0
		case at < 0 || count > room-at:
			return coll.Blocks{}, nil, fmt.Errorf("wrong buffer length: %s has %d elements, but the block of rank %d "+
				"has %d from element %d on", name, room, rank, count, at)
		case total == 0:
			first = at
		case at != first+total:
			adjoining = false
		}
		total += count
		starts = append(starts, total*size)
	}
	*offsets = starts
	switch {
	case total == 0:
		packed = []byte{}
	case adjoining:
		packed = p.Buf[first*size:][:total*size]
	}
	return coll.Blocks{Offsets: starts}, packed, nil
}

// block returns a rank's block of a buffer that has Displs.
func (p *Parts) block(rank, elemSize int) []byte {
	if p.Counts[rank] == 0 {
		return nil
	}
	return p.Buf[p.Displs[rank]*elemSize:][:p.Counts[rank]*elemSize]
}

// unstage moves what a call has received to the places that its caller named.
func (c *Call) unstage(move func(dst, src []byte)) {
	for rank := range c.staged.Counts {
		move(c.staged.block(rank, c.elemSize), c.Blocks.Of(c.Recv, rank))
	}
}

// linear reports whether only the root knows the lengths of the blocks. The coll modules need them on every rank.
func (c *Call) linear() bool { return c.varying && (c.Kind == coll.Gather || c.Kind == coll.Scatter) }

// runLinear does a linear call: the root deals with one rank after another.
func runLinear(ctx context.Context, c coll.Comm, call *Call) (err error) {
	root, gather := call.Root, call.Kind == coll.Gather
	switch {
	case c.Rank() != root && gather:
		return c.Send(ctx, call.Send, root)
	case c.Rank() != root:
		return c.Recv(ctx, call.Recv, root)
	}
	dst, src := call.Recv, call.Send
	if gather {
		dst = call.Blocks.Of(dst, root)
	} else {
		src = call.Blocks.Of(src, root)
	}
	if !SameStart(dst, src) {
		copy(dst, src)
	}
	for step := 1; step < c.Size() && err == nil; step++ {
		if rank := (root + step) % c.Size(); gather {
			err = c.Recv(ctx, call.Blocks.Of(call.Recv, rank), rank)
		} else {
			err = c.Send(ctx, call.Blocks.Of(call.Send, rank), rank)
		}
	}
	return err
}
