package launcher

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

// An input is the job's standard input. Each run gets it from the beginning, since its program runs from the top.
type input struct {
	file  *os.File
	start int64 // of a regular file, or -1

	reading sync.Mutex // held in a read, which may outlast the run that began it
	mu      sync.Mutex
	kept    []byte
	length  int // read so far
	ended   bool
}

func newInput(file *os.File) *input {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			return &input{file: file, start: start}
		}
	}
	return &input{file: file, start: -1}
}

// spent returns an error if another run could not have the input again.
func (in *input) spent() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.length > len(in.kept) {
		return errors.New("its standard input is too long to give it again; redirect that from a file")
	}
	return nil
}

func (in *input) forward(dst io.WriteCloser) {
	defer dst.Close()
	var src io.Reader = &replay{input: in}
	if in.start >= 0 {
		src = io.NewSectionReader(in.file, in.start, math.MaxInt64-in.start)
	}
	for {
		// A terminal refuses a job in the background, which may yet come to the foreground.
		if _, err := io.Copy(dst, src); !errors.Is(err, syscall.EIO) {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// A replay reads what earlier runs have, and then on.
type replay struct {
	*input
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
	if r.length += n; r.length <= maxReplay {
		r.kept = append(r.kept, p[:n]...)
	}
	r.offset, r.ended = r.length, errors.Is(err, io.EOF)
	return n, err
}

func (r *replay) reread(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := copy(p, r.kept[min(r.offset, len(r.kept)):])
	if r.offset += n; n == 0 && r.ended {
		return 0, io.EOF
	}
	return n, nil
}
