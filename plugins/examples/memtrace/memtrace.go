// Package memtrace is a memory subscriber that writes a trace of mappings and
// releases, and at the end reports what was never released.
package memtrace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/params"
)

var traceFile = params.Path(params.Spec{
	Name: "memory_memtrace_file", Default: "memtrace.log",
	Help: "The file that all ranks append their traces to. Empty writes none.",
})

// Component is used with --param memory_subscribers=memtrace.
var Component = memory.SubscriberComponent{
	Name:        "memtrace",
	Description: "traces mappings and reports leaks",
	Params:      []params.Spec{traceFile.Spec},
	Open: func(_ context.Context, s framework.Settings) (memory.SubscriberModule, error) {
		return &tracer{Settings: s, live: map[memory.Region]bool{}}, nil
	},
}

func init() { memory.Subscribers.Register(Component) }

type tracer struct {
	framework.Settings

	mu   sync.Mutex
	out  io.WriteCloser // It is opened at the first event, so that mca info leaves no file.
	err  error
	live map[memory.Region]bool
}

// write appends one line in one call, so that ranks can share the file. The caller holds the lock.
func (t *tracer) write(event string) {
	path := traceFile.Get(t.Params)
	if t.out == nil && t.err == nil && path != "" {
		var f *os.File
		f, t.err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if t.err == nil {
			t.out = f
		}
	}
	if t.out != nil && t.err == nil {
		_, t.err = fmt.Fprintf(t.out, "%s rank=%s %s\n",
			time.Now().Format(time.RFC3339Nano), cmp.Or(os.Getenv("MCA_RANK"), "0"), event)
	}
}

func describe(r memory.Region) string {
	return fmt.Sprintf("address=%#x size=%d allocator=%t", r.Addr, r.Size, r.FromAllocator)
}

func (t *tracer) Mapped(r memory.Region) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live[r] = true
	t.write("mapped " + describe(r))
}

func (t *tracer) Released(r memory.Region) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.live, r)
	t.write("released " + describe(r))
}

// Enter records a checkpoint state, if the trace has begun.
func (t *tracer) Enter(_ context.Context, state checkpoint.State) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.out != nil {
		t.write("state " + string(state))
	}
	return nil
}

func (t *tracer) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var bytes uintptr
	for r := range t.live {
		bytes += r.Size
		t.write("leaked " + describe(r))
	}
	if len(t.live) > 0 {
		t.Log.Warn("memory was leaked", "mappings", len(t.live), "bytes", bytes)
	}
	err := t.err
	if t.out != nil {
		err = errors.Join(err, t.out.Close())
	}
	t.out, t.err = nil, nil
	clear(t.live)
	return err
}
