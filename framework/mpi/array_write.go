package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/mca/mca/framework/internal/draft"
)

// An array is written in two phases, as MPI-IO's collective writes are. The file is cut into stripes, which are
// dealt out to one writer on each host that sees it. In each round every writer gathers one stripe from the ranks,
// and writes it with one call. So short rows cost no system calls, and no two hosts write to one page, which a
// network filesystem may not survive.

const stripeSize = 4 << 20

// An arrayPart is what a rank tells the others of its call.
type arrayPart struct {
	Path        string
	Header      []byte
	Array       string // It names the shape and the type.
	Start, Size []int
	Host        int // It is the lowest world rank on the host.
}

// write is WriteArray. invalid is what is wrong with this rank's arguments, if anything.
func (a *array) write(ctx context.Context, c *Comm, path string, invalid error) error {
	if err := agree(ctx, c, invalid); err != nil {
		return err
	}
	parts, err := AllgatherValue(ctx, c, arrayPart{
		Path: path, Header: a.header.Bytes(), Array: fmt.Sprintf("%v of %v", a.box.Shape, a.cell),
		Start: a.box.Start, Size: a.box.Size, Host: c.core.Runtime().ID.Local[0],
	})
	if err != nil {
		return err
	}
	var d draft.Draft
	err = a.checkParts(parts, c.Rank())
	if err == nil && c.Rank() == 0 {
		d, err = draft.Create(path)
		defer d.Discard()
	}
	if err := agree(ctx, c, err); err != nil {
		return err
	}
	if err := a.fill(ctx, c, d.Name, parts); err != nil {
		return err
	}
	if c.Rank() == 0 {
		err = d.Commit()
	}
	return agree(ctx, c, err)
}

// checkParts returns an error if the ranks disagree, if a rank's block overlaps another, or if cells are left over.
func (a *array) checkParts(parts []arrayPart, rank int) error {
	mine, covered := parts[rank], 0
	for other, theirs := range parts {
		switch {
		case theirs.Path != mine.Path:
			return fmt.Errorf("ranks disagree on the file: rank %d writes %s, but rank %d writes %s",
				rank, mine.Path, other, theirs.Path)
		case !slices.Equal(theirs.Header, mine.Header):
			return fmt.Errorf("ranks disagree on the array: rank %d has %s, but rank %d has %s",
				rank, mine.Array, other, theirs.Array)
		case other != rank && mine.overlaps(theirs):
			return fmt.Errorf("the blocks overlap: rank %d has start %v and size %v, and rank %d has %v and %v",
				rank, mine.Start, mine.Size, other, theirs.Start, theirs.Size)
		}
		cells, _ := volume(theirs.Size)
		covered += cells
	}
	if cells, _ := volume(a.box.Shape); covered < cells {
		return fmt.Errorf("the ranks' blocks cover only %d of the %d cells of the shape %v", covered, cells, a.box.Shape)
	}
	return nil
}

func (s arrayPart) overlaps(other arrayPart) bool {
	for d, start := range s.Start {
		if max(start, other.Start[d]) >= min(start+s.Size[d], other.Start[d]+other.Size[d]) {
			return false
		}
	}
	return true
}

// fill chooses the writers, and has them write the draft that rank 0 names.
func (a *array) fill(ctx context.Context, c *Comm, name string, parts []arrayPart) error {
	name, err := BcastValue(ctx, c, name, 0)
	if err != nil {
		return err
	}
	w := striper{array: a, comm: c, parts: parts, head: parts[0].Header}
	if slices.IndexFunc(parts, func(s arrayPart) bool { return s.Host == parts[c.Rank()].Host }) == c.Rank() {
		w.file, err = os.OpenFile(name, os.O_WRONLY, 0)
		defer w.file.Close()
		if c.Rank() == 0 { // Only rank 0 has to see the file.
			w.failure = err
		}
	}
	writes := make([]bool, c.Size())
	if err := Allgather(ctx, c, []bool{w.file != nil || c.Rank() == 0}, writes); err != nil {
		return err
	}
	for rank := range writes {
		if writes[rank] {
			w.writers = append(w.writers, rank)
		}
	}
	for at := 0; at < len(w.head)+a.size(); at += len(w.writers) * stripeSize {
		if err := w.round(ctx, at); err != nil {
			return err
		}
	}
	if w.file != nil && w.failure == nil {
		w.failure = cmp.Or(w.file.Sync(), w.file.Close())
	}
	if failure, ok := errors.AsType[*os.PathError](w.failure); ok {
		failure.Path = parts[0].Path // The user knows nothing of the draft.
	}
	return agree(ctx, c, w.failure)
}

// A striper is one rank's part in the rounds.
type striper struct {
	*array
	comm    *Comm
	parts   []arrayPart
	head    []byte // It is the file's header.
	writers []int

	file    *os.File // It is nil unless this rank is a writer.
	failure error    // A writer that has failed still takes part, so that the ranks stay in step.

	send, recv, stripe []byte
}

// round writes one stripe for each writer, from an offset in the file on.
func (w *striper) round(ctx context.Context, at int) error {
	me := w.parts[w.comm.Rank()]
	sendCounts, recvCounts := make([]int, len(w.parts)), make([]int, len(w.parts))
	for i, writer := range w.writers {
		_, sendCounts[writer] = w.within(me, at+i*stripeSize, stripeSize)
	}
	offset, size := w.within(me, at, len(w.writers)*stripeSize)
	w.send, w.recv = slices.Grow(w.send[:0], size)[:size], w.recv[:0]
	w.block(false).Pack(w.send, offset)

	turn := slices.Index(w.writers, w.comm.Rank())
	if turn < 0 {
		return AlltoallvInto(ctx, w.comm, w.send, sendCounts, nil, recvCounts)
	}
	at, size = at+turn*stripeSize, 0
	for rank, s := range w.parts {
		_, recvCounts[rank] = w.within(s, at, stripeSize)
		size += recvCounts[rank]
	}
	w.recv = slices.Grow(w.recv, size)[:size]
	if err := AlltoallvInto(ctx, w.comm, w.send, sendCounts, w.recv, recvCounts); err != nil {
		return err
	}
	if w.failure == nil {
		_, w.failure = w.file.WriteAt(w.assemble(at), int64(at))
	}
	return nil
}

// assemble returns the stripe at an offset in the file, made from the ranks' parts of it.
func (w *striper) assemble(at int) []byte {
	head, received := w.head[min(at, len(w.head)):], w.recv
	size := len(head) + len(received)
	w.stripe = slices.Grow(w.stripe[:0], size)[:size]
	copy(w.stripe, head)
	for _, s := range w.parts {
		inFile := blockLayout(w.cellSize(), w.box.Shape, s.Start, s.Size).Shift(len(w.head))
		for run, length := range inFile.Runs(w.within(s, at, stripeSize)) {
			received = received[copy(w.stripe[run-at:], received[:length]):]
		}
	}
	return w.stripe
}

// within returns which bytes of a rank's packed block lie in a range of the file. They are consecutive, since the
// block and the file have the same order.
func (w *striper) within(s arrayPart, at, size int) (offset, length int) {
	offset = w.before(s, at)
	return offset, w.before(s, at+size) - offset
}

// before returns how many bytes of a rank's block lie before an offset in the file.
func (w *striper) before(s arrayPart, at int) (count int) {
	cells, _ := volume(s.Size)
	slab, blockSlab := w.size(), cells*w.cellSize() // Each loop goes from a slab to the next thinner one.
	at = max(at-len(w.head), 0)
	if at >= slab || blockSlab == 0 {
		return blockSlab
	}
	for d, extent := range w.box.Shape {
		slab, blockSlab = slab/extent, blockSlab/s.Size[d]
		index := at/slab - s.Start[d]
		count += min(max(index, 0), s.Size[d]) * blockSlab
		if index < 0 || index >= s.Size[d] {
			return count
		}
		at %= slab
	}
	return count + at
}
