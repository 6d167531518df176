package libmpi

import (
	"cmp"
	"errors"
	"io"

	"github.com/mca/mca/framework/internal/p2p"
)

type direction bool

const (
	reading direction = false
	writing direction = true
)

// pieceSize is how much of a scattered buffer is packed at a time.
const pieceSize = 1 << 20

func (f *File) allows(d direction) error {
	switch {
	case d == writing && f.amode&modeRdonly != 0:
		return errorf(errReadOnly, "the file was opened with MPI_MODE_RDONLY")
	case d == reading && f.amode&modeWronly != 0:
		return errorf(errAccess, "the file was opened with MPI_MODE_WRONLY")
	}
	return nil
}

// atOffset reads or writes at an offset that the program gives.
func (f *File) atOffset(d direction, offset int, b Buffer, status *Status) error {
	if err := f.checkSeekable(); err != nil {
		return err
	}
	return f.transfer(d, offset, b, status)
}

// atPosition reads or writes at this rank's own pointer.
func (f *File) atPosition(d direction, b Buffer, status *Status) error {
	f.positionMu.Lock()
	defer f.positionMu.Unlock()
	err := f.atOffset(d, f.position, b, status)
	if err == nil {
		f.position += b.size() / f.view.etype.size
	}
	return err
}

// transfer moves a buffer to or from the view. A read stops short at the end of the file.
func (f *File) transfer(d direction, offset int, b Buffer, status *Status) (err error) {
	if err := cmp.Or(f.allows(d), f.view.check(offset, b.size())); err != nil {
		return err
	}
	start, moved := offset*f.view.etype.size, 0
	move := func() error {
		moved, err = f.moveBuffer(d, start, b)
		return err
	}
	if f.atomic && b.size() > 0 {
		first := f.view.place(start)
		err = withLock(f.file, d, first, max(f.view.place(start+b.size()-1)+1-first, 0), move)
	} else {
		err = move()
	}
	status.set(anySource, anyTag, moved)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fileError(err)
}

func (f *File) moveBuffer(d direction, start int, b Buffer) (moved int, err error) {
	data := b.layout()
	if data.Dense() {
		return f.moveBytes(d, start, data.Span())
	}
	scratch := make([]byte, min(data.Size(), pieceSize))
	for n := 0; moved < data.Size() && err == nil; moved += n {
		piece := scratch[:min(len(scratch), data.Size()-moved)]
		if d == writing {
			data.Pack(piece, moved)
		}
		n, err = f.moveBytes(d, start+moved, piece)
		if d == reading {
			data.Unpack(piece[:n], moved)
		}
	}
	return moved, err
}

// moveBytes takes one system call for each run of the view. It returns io.EOF if it moves less than all.
func (f *File) moveBytes(d direction, start int, data []byte) (moved int, err error) {
	move := f.file.ReadAt
	if d == writing {
		move = f.file.WriteAt
	}
	for at, length := range f.view.runs(start, len(data)) {
		n, err := move(data[moved:moved+length], int64(at))
		if moved += n; err != nil {
			return moved, err
		}
	}
	if moved < len(data) { // The view is empty.
		return moved, io.EOF
	}
	return moved, nil
}

// atOnce does the work of a non-blocking call, and returns a request that is complete.
func (f *File) atOnce(do func(*Status) error) (Handle, error) {
	var outcome Status
	if err := do(&outcome); err != nil {
		return 0, err
	}
	return newRequest(&f.object, p2p.Handle{}, func(status *Status, _ error) error {
		status.assign(&outcome)
		return nil
	}), nil
}

// beginSplit does the work of a split collective, and keeps its status for endSplit.
func (f *File) beginSplit(do func(*Status) error) error {
	if f.split != nil {
		return errorf(errIO, "another split collective on the file has not ended")
	}
	var outcome Status
	err := do(&outcome)
	if err == nil {
		f.split = &outcome
	}
	return err
}

func (f *File) endSplit(status *Status) error {
	if f.split == nil {
		return errorf(errIO, "no split collective on the file has begun")
	}
	status.assign(f.split)
	f.split = nil
	return nil
}
