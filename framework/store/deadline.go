package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

var timeout = params.Duration(params.Spec{
	Name: "store_timeout", Default: "1m", Min: "10ms", Level: params.Tuner,
	Help: "How long a call to the store may make no progress before it fails, plus a second for every 4 MiB " +
		"that the store is busy with. Time spent suspended is not counted.",
})

func init() { framework.Default.Declare(timeout.Spec) }

const (
	// slowestRate, in bytes a second, gives a store time to make durable what it has only buffered.
	slowestRate = 4 << 20
	// checks is how many times a call's progress is checked within one timeout.
	checks = 6
	// windDown is the longest that a call is waited for after its context has ended.
	windDown = time.Second
)

// A timedStore gives every call a deadline. A file server that hangs ignores contexts, so
// each call runs on a goroutine that can be left behind. That goroutine never writes to the caller's memory.
// It may go on reading the last slice that the WriteTo of a Put's source gave it.
type timedStore struct {
	inner   snapshot.Store
	name    string
	timeout time.Duration
	log     hclog.Logger
}

type timedGuard struct {
	timedStore
	guard snapshot.Guard
}

func openTimed(ctx context.Context, m framework.Selected[Module], s framework.Settings) (snapshot.Store, error) {
	t := timedStore{name: m.Name, timeout: timeout.Get(s.Params), log: s.Logger(Framework.Name)}
	if s.Muted {
		t.log = hclog.NewNullLogger()
	}
	dir := Dir.Get(s.Params)
	inner, err := call(ctx, t, "open "+dir, new(progress), func(context.Context) (snapshot.Store, error) {
		return m.Module.At(ctx, dir) // The store may keep this context, so it must outlive the call.
	})
	t.inner = inner
	if guard, ok := inner.(snapshot.Guard); ok {
		return timedGuard{t, guard}, err
	}
	return t, err
}

// A progress tells call how much data a store has been given.
type progress struct {
	given atomic.Int64 // It counts all the bytes so far.
	// pending counts the bytes that the store may be busy with: the latest piece of a
	// stream, or all of them once it has the last and has to make them durable.
	pending atomic.Int64
}

func (p *progress) give(n int) {
	p.given.Add(int64(n))
	p.pending.Store(int64(n))
}

func (p *progress) finish() { p.pending.Store(p.given.Load()) }

func carrying(data []byte) *progress {
	p := new(progress)
	p.give(len(data))
	return p
}

// A timeoutError is a context.DeadlineExceeded that names the call and the remedy.
type timeoutError struct{ text string }

func (e timeoutError) Error() string { return e.text }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

// call runs do until it returns, ctx ends, or it has stood still for too long.
func call[T any](
	ctx context.Context, s timedStore, what string, bytes *progress, do func(context.Context) (T, error),
) (result T, err error) {
	type outcome struct {
		result T
		err    error
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	done := make(chan outcome, 1)
	go func() {
		result, err := do(ctx)
		done <- outcome{result, err}
	}()
	period := s.timeout / checks
	seen, stalled, warned := bytes.given.Load(), time.Duration(0), false
	for ctx.Err() == nil {
		check, stop := stream.WithWatchdog(ctx, period, nil)
		select {
		case o := <-done:
			stop()
			return o.result, o.err
		case <-check.Done():
			stop()
		}
		stalled += period
		if now := bytes.given.Load(); now != seen {
			seen, stalled = now, 0
		}
		switch allowance := time.Duration(bytes.pending.Load()/slowestRate) * time.Second; {
		case ctx.Err() != nil:
		case stalled >= checks*period+allowance:
			cancel(timeoutError{fmt.Sprintf("store %s did not %s within store_timeout=%v; "+
				"check its server, or raise that", s.name, what, s.timeout)})
		case stalled >= period && !warned:
			s.log.Warn("still waiting for the store to "+what, "store", s.name, "store_timeout", s.timeout)
			warned = true
		}
	}
	select {
	case o := <-done:
		if o.err == nil {
			return o.result, nil
		}
	case <-time.After(min(s.timeout, windDown)):
	}
	return result, context.Cause(ctx)
}

// run is call for a function that returns only an error.
func (s timedStore) run(ctx context.Context, what string, bytes *progress, do func(context.Context) error) error {
	_, err := call(ctx, s, what, bytes, func(ctx context.Context) (struct{}, error) { return struct{}{}, do(ctx) })
	return err
}

func (s timedStore) List(ctx context.Context) (map[string]int64, error) {
	return call(ctx, s, "list its files", new(progress), s.inner.List)
}

func (s timedStore) Remove(ctx context.Context, name string) error {
	return s.run(ctx, "remove "+name, new(progress), func(ctx context.Context) error {
		return s.inner.Remove(ctx, name)
	})
}

func (s timedStore) Publish(ctx context.Context, name string, data []byte) error {
	data = slices.Clone(data)
	return s.run(ctx, "publish "+name, carrying(data), func(ctx context.Context) error {
		return s.inner.Publish(ctx, name, data)
	})
}

func (s timedStore) Put(ctx context.Context, name string, r io.Reader) error {
	source := &revocableReader{source: r}
	defer source.revoke()
	return s.run(ctx, "write "+name, &source.bytes, func(ctx context.Context) error {
		return s.inner.Put(ctx, name, source)
	})
}

func (s timedStore) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	_, err := s.read(ctx, name, p, func(ctx context.Context, buffer []byte) (string, error) {
		return "", s.inner.ReadAt(ctx, name, buffer, offset)
	})
	return err
}

func (g timedGuard) ReadOwn(ctx context.Context, name string, p []byte) (foreign string, err error) {
	return g.read(ctx, name, p, func(ctx context.Context, buffer []byte) (string, error) {
		return g.guard.ReadOwn(ctx, name, buffer)
	})
}

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

// read fills p through a buffer of its own, since p may be the program's memory.
func (s timedStore) read(
	ctx context.Context, name string, p []byte, fill func(context.Context, []byte) (foreign string, err error),
) (foreign string, err error) {
	pooled := readBuffers.Get().(*[]byte)
	buffer := slices.Grow((*pooled)[:0], len(p))[:len(p)]
	foreign, err = call(ctx, s, "read "+name, carrying(p), func(ctx context.Context) (string, error) {
		return fill(ctx, buffer)
	})
	if err == nil { // Otherwise the store may still write to the buffer.
		copy(p, buffer)
		*pooled = buffer
		readBuffers.Put(pooled)
	}
	return foreign, err
}

// A revocableReader counts what a store takes from its source, and keeps it away once Put has returned.
type revocableReader struct {
	bytes progress

	mu      sync.Mutex // It is held while the source's code runs.
	source  io.Reader
	revoked bool
}

func (r *revocableReader) revoke() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revoked = true
}

func (r *revocableReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.revoked {
		return 0, io.ErrClosedPipe
	}
	n, err := r.source.Read(p)
	r.bytes.give(n)
	if errors.Is(err, io.EOF) {
		r.bytes.finish()
	}
	return n, err
}

// WriteTo lets a source that has its own WriteTo hand its data over without a copy.
func (r *revocableReader) WriteTo(w io.Writer) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.revoked {
		return 0, io.ErrClosedPipe
	}
	defer r.bytes.finish()
	return io.Copy(unlockedWriter{r, w}, r.source)
}

// An unlockedWriter lets go of the reader's lock while the store writes, which is where it may hang.
type unlockedWriter struct {
	r *revocableReader
	w io.Writer
}

func (u unlockedWriter) Write(p []byte) (int, error) {
	u.r.bytes.give(len(p))
	u.r.mu.Unlock()
	n, err := u.w.Write(p)
	u.r.mu.Lock()
	if u.r.revoked {
		return n, io.ErrClosedPipe
	}
	return n, err
}
