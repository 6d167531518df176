package stream

import (
	"context"
	"sync"
	"time"
)

// A Watchdog is a timer that stands still while its process is suspended, so
// that a job which a scheduler or a user has stopped carries on where it was.
// It counts in short ticks, and takes one that comes very late for a suspension.
// It is the runtime's own, and is exported only because the launcher and the plugin loader use it too.
type Watchdog struct {
	limit   time.Duration
	tick    time.Duration
	expired func()

	mu    sync.Mutex
	timer *time.Timer
	left  time.Duration
	since time.Time // The present tick began then.
	over  bool
}

// NewWatchdog calls expired, on a goroutine of its own, once the process has run for limit.
func NewWatchdog(limit time.Duration, expired func()) *Watchdog {
	tick := max(limit/100, 10*time.Millisecond)
	w := &Watchdog{limit: limit, tick: tick, expired: expired, left: limit, since: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(min(w.tick, limit), w.count)
	return w
}

func (w *Watchdog) count() {
	w.mu.Lock()
	now := time.Now()
	w.left -= min(now.Sub(w.since), 2*w.tick)
	w.since = now
	expired := !w.over && w.left <= 0
	w.over = w.over || expired
	if !w.over {
		w.timer.Reset(min(w.tick, w.left))
	}
	w.mu.Unlock()
	if expired {
		w.expired()
	}
}

// Reset gives the Watchdog its whole limit again, unless it has expired or been stopped. A nil one is stopped.
func (w *Watchdog) Reset() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.left, w.since = w.limit, time.Now()
}

// Stop keeps the Watchdog from expiring, if it has not yet. A nil one is stopped already.
func (w *Watchdog) Stop() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	w.timer.Stop()
}

// WithWatchdog is context.WithTimeoutCause on a Watchdog's clock. The context
// has no Deadline, and its Err is context.Canceled.
func WithWatchdog(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := NewWatchdog(limit, func() { cancel(cause) })
	context.AfterFunc(ctx, w.Stop)
	return ctx, func() { cancel(nil) }
}
