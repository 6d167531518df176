// Package npy reads and writes the header of a NumPy .npy file, which the array's elements follow as they lie in
// memory. It is for the runtime's own use.
//
// A header is a magic string, a version, a length, and that many bytes of a Python dictionary:
//
//	{'descr': '<f8', 'fortran_order': False, 'shape': (3, 4)}
//
// In version 1 the length has two bytes, and later four. From version 3 the text is UTF-8, and before it Latin-1.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"
)

const (
	magic = "\x93NUMPY"
	// The elements start at a multiple of this.
	alignment = 64
	// maxText keeps a damaged length from using up memory.
	maxText = 1 << 20
)

// A Header describes an array.
type Header struct {
	Shape        []int
	FortranOrder bool // The first index varies fastest, and not the last.
	descr        literal
}

// Bytes returns the header in the oldest version that can hold it.
func (h Header) Bytes() []byte {
	text := dictionary{"descr": h.descr, "fortran_order": boolean(h.FortranOrder), "shape": tupleOf(h.Shape)}.String()
	version, prefix := byte(1), len(magic)+4
	if utf8.RuneCountInString(text) < len(text) {
		version, prefix = 3, prefix+2
	} else if len(text)+alignment > math.MaxUint16 {
		version, prefix = 2, prefix+2
	}
	text += strings.Repeat(" ", -(prefix+len(text)+1)&(alignment-1)) + "\n"
	b := binary.LittleEndian.AppendUint32(append([]byte(magic), version, 0), uint32(len(text)))
	return append(b[:prefix], text...)
}

// ReadHeader reads a header, and leaves r at the first element.
func ReadHeader(r io.Reader) (Header, error) {
	start := make([]byte, len(magic)+2)
	switch err := readFull(r, start); {
	case strings.HasPrefix(string(start), "PK"):
		return Header{}, errors.New("it is a .npz archive; unzip it, or write one array with numpy.save")
	case err != nil && !errors.Is(err, errShort):
		return Header{}, err
	case err != nil || !strings.HasPrefix(string(start), magic):
		return Header{}, errors.New("it is not a .npy file")
	}
	major, minor := start[len(magic)], start[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return Header{}, fmt.Errorf("it has version %d.%d of the .npy format, and only 1.0, 2.0 and 3.0 are known",
			major, minor)
	}
	length := make([]byte, 4)
	if err := readFull(r, length[:min(2*major, 4)]); err != nil {
		return Header{}, err
	}
	size := binary.LittleEndian.Uint32(length)
	if size > maxText {
		return Header{}, fmt.Errorf("its header is damaged: it claims to have %d bytes", size)
	}
	text := make([]byte, size)
	if err := readFull(r, text); err != nil {
		return Header{}, err
	}
	if major < 3 {
		text = fromLatin1(text)
	}
	h, ok := headerOf(parse(string(text)))
	if !ok {
		return Header{}, fmt.Errorf("its header is damaged: %.100q", strings.TrimSpace(string(text)))
	}
	return h, nil
}

var errShort = errors.New("it ends within its header")

func readFull(r io.Reader, b []byte) error {
	_, err := io.ReadFull(r, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errShort
	}
	return err
}

func fromLatin1(text []byte) (utf []byte) {
	for _, b := range text {
		utf = utf8.AppendRune(utf, rune(b))
	}
	return utf
}

func headerOf(l literal) (h Header, ok bool) {
	d, _ := l.(dictionary)
	order, hasOrder := d["fortran_order"].(boolean)
	shape, hasShape := d["shape"].(tuple)
	for _, item := range shape {
		extent, ok := item.(integer)
		if !ok {
			return h, false
		}
		h.Shape = append(h.Shape, int(extent))
	}
	h.FortranOrder, h.descr = bool(order), d["descr"]
	return h, hasOrder && hasShape && h.descr != nil
}
