// Package stdio owns a job's standard streams. It gives the input to one rank of every run, and merges the ranks'
// output line by line.
package stdio

import (
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
	"time"
)

// maxReplay bounds the memory for input that cannot be read twice.
const maxReplay = 16 << 20

// An Input is the job's standard input. Each run gets it from the beginning, since its program starts again.
type Input struct {
	file  *os.File
	start int64 // It is the first offset to read in a regular file, and -1 for any other file.

	reading sync.Mutex // It is held during a read, which may outlast the run that began it.
	mu      sync.Mutex
	kept    []byte
	length  int // It counts the bytes that have been read.
	ended   bool
}

// NewInput returns the Input that reads file from its present position.
func NewInput(file *os.File) *Input {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			return &Input{file: file, start: start}
		}
	}
	return &Input{file: file, start: -1}
}

// CheckReplayable returns an error if another run could not have the input again.
func (in *Input) CheckReplayable() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.length > len(in.kept) {
		return errors.New("its standard input is too long to give it again; redirect that from a file")
	}
	return nil
}

// Forward copies the whole input to dst, and then closes that.
func (in *Input) Forward(dst io.WriteCloser) { in.ForwardFrom(dst, 0) }

// ForwardFrom is Forward for a process that has been restored, and had read so many bytes.
func (in *Input) ForwardFrom(dst io.WriteCloser, offset int64) {
	defer dst.Close()
	var src io.Reader = &replay{Input: in, offset: int(offset)}
	if in.start >= 0 {
		src = io.NewSectionReader(in.file, in.start+offset, math.MaxInt64-in.start-offset)
	}
	for {
		// A terminal refuses reads by a job in the background, which may yet come to the foreground.
		if _, err := io.Copy(dst, src); !errors.Is(err, syscall.EIO) {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// A replay returns the bytes that earlier runs have read, and then goes on reading the file.
type replay struct {
	*Input
	offset int
}

func (r *replay) Read(p []byte) (int, error) {
	if n, err := r.reread(p); n > 0 || err != nil {
		return n, err
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	if n, err := r.reread(p); n > 0 || err != nil {
		return n, err
	}
	n, err := r.file.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.length += n
	if r.length <= maxReplay {
		r.kept = append(r.kept, p[:n]...)
	}
	r.offset, r.ended = r.length, errors.Is(err, io.EOF)
	return n, err
}

func (r *replay) reread(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := copy(p, r.kept[min(r.offset, len(r.kept)):])
	r.offset += n
	if n == 0 && r.ended {
		return 0, io.EOF
	}
	return n, nil
}
