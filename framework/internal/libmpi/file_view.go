package libmpi

import (
	"cmp"
	"iter"
	"sort"
	"strings"
)

const (
	displacementCurrent = -54278278 // MPI_DISPLACEMENT_CURRENT

	seekSet = 600 // MPI_SEEK_SET
	seekCur = 602 // MPI_SEEK_CUR
	seekEnd = 604 // MPI_SEEK_END
)

// A view is the bytes of a file that one rank sees: those of a filetype, repeated from a displacement on.
// The program counts its offsets in etypes.
type view struct {
	displacement    int
	etype, filetype *Datatype
}

// runs yields the place in the file and the length of each run in a range of the view's bytes.
func (v view) runs(start, size int) iter.Seq2[int, int] {
	t := v.filetype
	if size == 0 || t.size == 0 {
		return func(func(int, int) bool) {}
	}
	skipped, start := start/t.size, start%t.size
	tiles := t.layout.Repeat((start+size+t.size-1)/t.size, t.extent).Shift(v.displacement + skipped*t.extent)
	return tiles.Runs(start, size)
}

// place returns where one of the view's bytes lies in the file.
func (v view) place(index int) int {
	for at := range v.runs(index, 1) {
		return at
	}
	return v.displacement
}

// check returns an error unless size bytes at an offset are in the view.
func (v view) check(offset, size int) error {
	t := v.filetype
	switch end := times(offset, v.etype.size) + size; {
	case offset < 0:
		return errorf(errArg, "the offset is %d, which is negative", offset)
	case size%v.etype.size != 0:
		return errorf(errType, "%d bytes are no whole number of the view's etypes, which have %d", size, v.etype.size)
	case t.size > 0 && max(end, v.displacement+times(end/t.size+1, t.extent)) >= tooFar/2:
		return errorf(errArg, "the offset %d is beyond the end of any file", offset)
	}
	return nil
}

// end returns the offset of the first etype that starts after the file's last byte.
func (f *File) end() (int, error) {
	size, err := FileGetSize(f)
	v := f.view
	if v.filetype.size == 0 || v.filetype.extent <= 0 {
		return 0, err
	}
	beyond := (size/v.filetype.extent + 2) * (v.filetype.size / v.etype.size)
	return sort.Search(beyond, func(offset int) bool { return v.place(offset*v.etype.size) >= size }), err
}

// FileSetView is MPI_File_set_view.
func FileSetView(f *File, displacement int, etype, filetype *Datatype, datarep string, _ *Info) (err error) {
	if f.amode&modeSequential != 0 && displacement == displacementCurrent {
		err = f.agree(nil) // All ranks have moved the shared pointer.
		offset, sharedErr := f.shared.add(0)
		displacement, err = f.view.place(offset*f.view.etype.size), cmp.Or(err, sharedErr)
	}
	v := view{displacement, etype, filetype}
	err = cmp.Or(err, v.validate(datarep), f.checkOrder(etype), f.checkOrder(filetype))
	if err := f.resetShared(0, err); err != nil {
		return err
	}
	f.view, f.position = v, 0
	return nil
}

func (v view) validate(datarep string) error {
	switch {
	case !strings.EqualFold(datarep, "native") && !strings.EqualFold(datarep, "internal"):
		return errorf(errUnsupportedDatarep, "the data representation is %q, and mca's libmpi has only native", datarep)
	case v.displacement < 0:
		return errorf(errArg, "the displacement is %d, which is negative", v.displacement)
	case !v.etype.committed || !v.filetype.committed:
		return errorf(errType, "the etype or the filetype has not been committed")
	case v.etype.size == 0 || v.filetype.size%v.etype.size != 0:
		return errorf(errType, "a filetype of %d bytes is not made of etypes of %d", v.filetype.size, v.etype.size)
	case v.filetype.extent < 0:
		return errorf(errType, "the filetype has a negative extent")
	}
	return nil
}

// checkOrder returns an error unless a view's datatype goes forwards through the file.
func (f *File) checkOrder(t *Datatype) error {
	least := 0
	for at, length := range t.layout.Runs(0, t.size) {
		if at < least {
			return errorf(errIO, "the displacements of a view's datatypes must not be negative or decrease, "+
				"and may overlap only in a file that is read-only")
		}
		if least = at; f.amode&modeRdonly == 0 {
			least += length
		}
	}
	return nil
}

// FileGetView is MPI_File_get_view.
func FileGetView(f *File) (displacement int, etype, filetype Handle, datarep string) {
	return f.view.displacement, f.view.etype.newHandle(), f.view.filetype.newHandle(), "native"
}

// FileGetTypeExtent is MPI_File_get_type_extent.
func FileGetTypeExtent(_ *File, t *Datatype) (extent int) { return t.extent }

// FileGetByteOffset is MPI_File_get_byte_offset.
func FileGetByteOffset(f *File, offset int) (displacement int, err error) {
	if err := f.view.check(offset, 0); err != nil {
		return 0, err
	}
	return f.view.place(offset * f.view.etype.size), nil
}

// FileGetPosition is MPI_File_get_position.
func FileGetPosition(f *File) (offset int, err error) {
	f.positionMu.Lock()
	defer f.positionMu.Unlock()
	return f.position, f.checkSeekable()
}

// FileSeek is MPI_File_seek.
func FileSeek(f *File, offset, whence int) error {
	f.positionMu.Lock()
	defer f.positionMu.Unlock()
	position, err := f.resolve(f.position, offset, whence)
	if err == nil {
		f.position = position
	}
	return err
}

// resolve returns where a seek from the current offset leads.
func (f *File) resolve(current, offset, whence int) (position int, err error) {
	switch whence {
	case seekSet:
	case seekCur:
		position = current
	case seekEnd:
		position, err = f.end()
	default:
		err = errorf(errArg, "%d is none of MPI_SEEK_SET, MPI_SEEK_CUR and MPI_SEEK_END", whence)
	}
	return position + offset, cmp.Or(f.checkSeekable(), err, f.view.check(position+offset, 0))
}

func (f *File) checkSeekable() error {
	if f.amode&modeSequential != 0 {
		return errorf(errUnsupportedOperation, "the file was opened with MPI_MODE_SEQUENTIAL")
	}
	return nil
}
