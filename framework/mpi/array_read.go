package mpi

import (
	"context"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/mca/mca/checkpoint/npy"
	"github.com/mca/mca/framework/internal/layout"
)

// A rank reads so many bytes of a file at a time, of which it may want only some. That is far cheaper than a
// system call for each short row. It is a multiple of every number's size.
const readSize = 256 << 10

// An arrayFile is an open .npy file that has been found to hold an array.
type arrayFile struct {
	*os.File
	start        int64 // The first element is here.
	fortranOrder bool
	swapped      bool // The numbers have the other byte order.
}

// read is ReadArray. invalid is what is wrong with this rank's arguments, if anything.
func (a *array) read(ctx context.Context, c *Comm, path string, invalid error) error {
	var file arrayFile
	err := invalid
	if err == nil {
		file, err = a.open(path)
	}
	if err == nil {
		defer file.Close()
	}
	if err := agree(ctx, c, err); err != nil {
		return err
	}
	return agree(ctx, c, a.readBlock(ctx, file))
}

func (a *array) open(path string) (file arrayFile, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return file, err
	}
	if !info.Mode().IsRegular() { // Opening a pipe would wait for ever.
		return file, fmt.Errorf("%s is not a regular file", path)
	}
	if file.File, err = os.Open(path); err != nil {
		return file, err
	}
	if err := file.check(a); err != nil {
		file.Close()
		return file, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// check reads the header, and returns an error unless the file holds the array.
func (f *arrayFile) check(a *array) error {
	header, err := npy.ReadHeader(f)
	if err != nil {
		return err
	}
	f.fortranOrder = header.FortranOrder
	if f.swapped, err = header.Match(a.header); err != nil {
		return err
	}
	if f.start, err = f.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	end, err := f.Seek(0, io.SeekEnd)
	if err == nil && end-f.start < int64(a.size()) {
		return fmt.Errorf("it is cut short: it has %d of its array's %d bytes", end-f.start, a.size())
	}
	return err
}

func (a *array) readBlock(ctx context.Context, file arrayFile) error {
	block, inFile := a.block(file.fortranOrder), a.inFile(file.fortranOrder)
	_, end := inFile.Bounds()
	buf := make([]byte, min(readSize, end))
	pieceAt, piece, done := 0, buf[:0], 0
	for at, length := range inFile.Runs(0, inFile.Size()) {
		for length > 0 {
			if at >= pieceAt+len(piece) {
				pieceAt, piece = at, buf[:min(len(buf), end-at)]
				if err := a.readPiece(ctx, file, piece, at); err != nil {
					return err
				}
			}
			n := min(length, pieceAt+len(piece)-at)
			block.Unpack(piece[at-pieceAt:][:n], done)
			at, length, done = at+n, length-n, done+n
		}
	}
	return nil
}

// inFile returns where the rank's block is among the file's elements.
func (a *array) inFile(fortranOrder bool) layout.Layout {
	shape, start, size := slices.Clone(a.box.Shape), slices.Clone(a.box.Start), slices.Clone(a.box.Size)
	if fortranOrder {
		slices.Reverse(shape)
		slices.Reverse(start)
		slices.Reverse(size)
	}
	return blockLayout(a.cellSize(), shape, start, size)
}

// readPiece reads some of the file's elements, and puts them in this machine's byte order.
func (a *array) readPiece(ctx context.Context, file arrayFile, piece []byte, at int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, err := file.ReadAt(piece, file.start+int64(at)); err != nil {
		return fmt.Errorf("reading %s: %w", file.Name(), err)
	}
	if !file.swapped {
		return nil
	}
	size := a.cellSize()
	if kind := a.cell.Kind(); kind == reflect.Complex64 || kind == reflect.Complex128 {
		size /= 2
	}
	for number := range slices.Chunk(piece, size) {
		slices.Reverse(number)
	}
	return nil
}
