package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	chunkSize = 4 << 20
	codecZstd = "zstd"
)

// The options are constant, so making these cannot fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(2*chunkSize))
		return d
	})
)

// A chunker is the contents of a data file. As it is read, it cuts its sources
// into chunks and notes each in its list.
type chunker struct {
	ctx      context.Context
	file     string
	compress bool
	sources  []source

	offset  int64
	pending []byte // It is the part of the latest chunk that has not been read yet.
	scratch []byte
}

// A source is the data of one variable, or of the messages.
type source struct {
	data []byte
	list *[]Chunk // It gets the chunks that data is cut into.
	live bool     // The data is the program's own memory.
}

// fill cuts the next chunk if nothing is pending. It returns io.EOF after the last.
func (c *chunker) fill() error {
	for len(c.pending) == 0 {
		if len(c.sources) == 0 {
			return io.EOF
		}
		s := &c.sources[0]
		if len(s.data) == 0 {
			c.sources = c.sources[1:]
			continue
		}
		chunk := Chunk{File: c.file, Offset: c.offset, Size: min(len(s.data), chunkSize)}
		c.pending, s.data = s.data[:chunk.Size], s.data[chunk.Size:]
		if c.compress {
			c.scratch = compressor().EncodeAll(c.pending, c.scratch[:0])
			if len(c.scratch) < chunk.Size {
				c.pending, chunk.Codec = c.scratch, codecZstd
			}
		}
		// A store that hangs may hold on to a chunk after Put has returned, when the program's memory may be gone.
		if s.live && chunk.Codec == "" {
			c.scratch = append(c.scratch[:0], c.pending...)
			c.pending = c.scratch
		}
		chunk.Stored, chunk.Checksum = len(c.pending), checksum(c.pending)
		c.offset += int64(chunk.Stored)
		*s.list = append(*s.list, chunk)
	}
	return c.ctx.Err()
}

func (c *chunker) Read(p []byte) (int, error) {
	if err := c.fill(); err != nil {
		return 0, err
	}
	n := copy(p, c.pending)
	c.pending = c.pending[n:]
	return n, nil
}

// WriteTo spares io.Copy its buffer, so that the state is not copied once more.
func (c *chunker) WriteTo(w io.Writer) (total int64, err error) {
	for err = c.fill(); err == nil; err = c.fill() {
		n, err := w.Write(c.pending)
		total, c.pending = total+int64(n), nil
		if err != nil {
			return total, err
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return total, err
}

// A fetcher reads and verifies chunks.
type fetcher struct {
	store         Store
	stored, plain []byte
}

func resizeBuffer(buf *[]byte, size int) []byte {
	if cap(*buf) < size {
		*buf = make([]byte, size)
	}
	return (*buf)[:size]
}

// chunk reads and verifies one chunk into dst, which has its size.
func (f *fetcher) chunk(ctx context.Context, c Chunk, dst []byte) error {
	stored := dst
	if c.Codec != "" {
		stored = resizeBuffer(&f.stored, c.Stored)
	}
	switch err := f.store.ReadAt(ctx, c.File, stored, c.Offset); {
	case errors.Is(err, fs.ErrNotExist):
		return &DamageError{c.File, "is missing"}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &DamageError{c.File, "is too short"}
	case err != nil:
		return err
	case checksum(stored) != c.Checksum:
		problem := fmt.Sprintf("is damaged: the checksum of its %d bytes at offset %d is wrong", c.Stored, c.Offset)
		return &DamageError{c.File, problem}
	case c.Codec == "":
		return nil
	}
	if plain, err := decompressor().DecodeAll(stored, dst[:0:len(dst)]); err != nil || len(plain) != len(dst) {
		return &DamageError{c.File, fmt.Sprintf("is damaged: its chunk at offset %d does not decompress", c.Offset)}
	}
	return nil
}

// read fills dst from what the chunks hold, after the first skip bytes. It fetches no other chunk.
func (f *fetcher) read(ctx context.Context, chunks []Chunk, skip int, dst []byte) (err error) {
	for i := 0; i < len(chunks) && len(dst) > 0 && err == nil; i++ {
		switch c := chunks[i]; {
		case skip >= c.Size:
			skip -= c.Size
		case skip == 0 && len(dst) >= c.Size:
			err, dst = f.chunk(ctx, c, dst[:c.Size]), dst[c.Size:]
		default:
			plain := resizeBuffer(&f.plain, c.Size)
			err = f.chunk(ctx, c, plain)
			dst, skip = dst[copy(dst, plain[skip:]):], 0
		}
	}
	return err
}

func (f *fetcher) all(ctx context.Context, chunks []Chunk) ([]byte, error) {
	data := make([]byte, Size(chunks))
	return data, f.read(ctx, chunks, 0, data)
}
