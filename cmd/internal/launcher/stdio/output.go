package stdio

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

// An Output is one of the launcher's streams, shared line by line among the ranks.
type Output struct {
	file   *os.File
	tag    bool
	failed chan<- error // It gets the first write error, and no other.
	*cursor
}

// A cursor records whose line is unfinished. Outputs that lead to the same file share one.
type cursor struct {
	mu     sync.Mutex
	open   *source // It is nil at the start of a line.
	broken bool
}

// A source is one stream of one rank, or one message of the launcher's.
type source struct {
	prefix []byte
	alone  bool // The job has one rank, so there are no lines to keep apart.
}

// NewOutputs returns the Outputs for two files. With tag, each line of a rank starts with the rank's number.
func NewOutputs(outFile, errFile *os.File, tag bool, failed chan<- error) (stdout, stderr *Output) {
	stdout = &Output{outFile, tag, failed, new(cursor)}
	stderr = &Output{errFile, tag, failed, new(cursor)}
	a, errA := outFile.Stat()
	b, errB := errFile.Stat()
	if errA == nil && errB == nil && os.SameFile(a, b) {
		stderr.cursor = stdout.cursor
	}
	return stdout, stderr
}

// CopyLines writes a rank's stream in whole lines, until it ends. The job has size ranks.
func (o *Output) CopyLines(rank, size int, stream net.Conn) {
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
			_ = stream.SetReadDeadline(deadline) // A multiplexed stream accepts any deadline.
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

// Print writes a message of the launcher's own, starting on a new line.
func (o *Output) Print(text string) { o.write(&source{}, []byte(text)) }

func (o *Output) write(from *source, text []byte) {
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
		out, o.open = append(out, line...), from
		if line[len(line)-1] == '\n' {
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

// EndLine finishes a line that a rank has left open, so that the launcher's last message starts a new one.
func (o *Output) EndLine() {
	if o.mu.TryLock() { // If the lock is held then a write is stuck, and this one would be too.
		defer o.mu.Unlock()
		if o.open != nil {
			fmt.Fprintln(o.file)
		}
	}
}
