package launcher

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/mattn/go-isatty"
)

const (
	// maxLine bounds the memory for one line. A longer one is written in parts.
	maxLine = 64 << 20
	// promptWait is how long a terminal waits for the end of a line, such as a prompt's.
	promptWait = 200 * time.Millisecond
)

// An output is one of the launcher's streams, shared line by line among the ranks.
type output struct {
	file   *os.File
	tag    bool
	failed chan<- error // gets one at most
	*cursor
}

// A cursor is shared by outputs that lead to the same place.
type cursor struct {
	mu     sync.Mutex
	open   *source // whose line is unfinished
	broken bool
}

type source struct {
	prefix []byte
	alone  bool // the job has one rank, so there is nothing to keep apart
}

func newOutputs(job Job, failed chan<- error) (stdout, stderr *output) {
	stdout = &output{job.Stdout, job.TagOutput, failed, new(cursor)}
	stderr = &output{job.Stderr, job.TagOutput, failed, new(cursor)}
	a, errA := job.Stdout.Stat()
	b, errB := job.Stderr.Stat()
	if errA == nil && errB == nil && os.SameFile(a, b) {
		stderr.cursor = stdout.cursor
	}
	return stdout, stderr
}

// copyLines writes a rank's stream in whole lines.
func (o *output) copyLines(rank, size int, stream net.Conn) {
	from := &source{alone: size == 1}
	if o.tag {
		from.prefix = fmt.Appendf(nil, "[%d] ", rank)
	}
	terminal := isatty.IsTerminal(o.file.Fd())
	var held []byte
	for chunk := make([]byte, 32<<10); ; {
		if terminal {
			var deadline time.Time
			if len(held) > 0 {
				deadline = time.Now().Add(promptWait)
			}
			_ = stream.SetReadDeadline(deadline) // a stream takes any
		}
		n, err := stream.Read(chunk)
		held = append(held, chunk[:n]...)
		timeout, _ := errors.AsType[net.Error](err)
		over := err != nil && (timeout == nil || !timeout.Timeout())
		ready := 0
		if i := bytes.LastIndexByte(chunk[:n], '\n'); err != nil || from.alone || len(held) >= maxLine {
			ready = len(held)
		} else if i >= 0 {
			ready = len(held) - n + i + 1
		}
		if ready > 0 {
			o.write(from, held[:ready])
			held = held[:copy(held, held[ready:])]
		}
		if over {
			return
		}
	}
}

func (o *output) write(from *source, text []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var out []byte
	if o.open != nil && o.open != from && (!from.alone || o.tag) {
		out, o.open = append(out, '\n'), nil
	}
	for line := range bytes.Lines(text) {
		if o.open == nil {
			out = append(out, from.prefix...)
		}
		if out, o.open = append(out, line...), from; line[len(line)-1] == '\n' {
			o.open = nil
		}
	}
	if o.broken {
		return
	}
	if _, err := o.file.Write(out); err != nil {
		o.broken = true
		o.failed <- err
	}
}

// endLine makes sure that what the launcher says starts a line.
func (o *output) endLine() {
	if o.mu.TryLock() { // or a write is stuck, and this one would be too
		defer o.mu.Unlock()
		if o.open != nil {
			fmt.Fprintln(o.file)
		}
	}
}
