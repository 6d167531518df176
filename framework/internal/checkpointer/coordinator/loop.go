package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/mca/mca/framework/stream"
)

// A Loop is the Clock and the Scheduler of a real job. It runs events on one goroutine.
type Loop struct {
	ctx     context.Context
	events  chan func()
	workers sync.WaitGroup
	turn    sync.Mutex  // Background work holds it.
	done    func() bool // Once it is set, the loop asks it after each event whether to end.
	ended   chan struct{}
}

// NewLoop starts a Loop that runs until ctx ends.
func NewLoop(ctx context.Context) *Loop {
	l := &Loop{ctx: ctx, events: make(chan func(), 64), ended: make(chan struct{})}
	l.workers.Go(func() {
		defer close(l.ended)
		for l.done == nil || !l.done() {
			select {
			case event := <-l.events:
				if ctx.Err() != nil { // The event may only tell of work that the end has cut short.
					return
				}
				event()
			case <-ctx.Done():
				return
			}
		}
	})
	return l
}

// Post implements Scheduler.
func (l *Loop) Post(event func()) {
	select {
	case l.events <- event:
	case <-l.ended:
	}
}

// Background implements Scheduler.
func (l *Loop) Background(work func(context.Context)) {
	l.workers.Go(func() {
		l.turn.Lock()
		defer l.turn.Unlock()
		work(l.ctx)
	})
}

// Now implements Clock.
func (l *Loop) Now() time.Time { return time.Now() }

// After implements Clock.
func (l *Loop) After(d time.Duration, event func()) (cancel func()) {
	t := time.AfterFunc(d, l.poster(&event))
	return func() {
		t.Stop()
		event = nil
	}
}

// AfterRunning implements Clock.
func (l *Loop) AfterRunning(d time.Duration, event func()) (cancel func()) {
	w := stream.NewWatchdog(d, l.poster(&event))
	return func() {
		w.Stop()
		event = nil
	}
}

// poster returns a function that posts the event, which can be cancelled while it is queued by setting it to nil.
func (l *Loop) poster(event *func()) func() {
	return func() {
		l.Post(func() {
			if *event != nil {
				(*event)()
			}
		})
	}
}

// EndWhen returns once done has reported true between two events. No event runs after that.
func (l *Loop) EndWhen(done func() bool) error {
	l.Post(func() { l.done = done })
	<-l.ended
	return context.Cause(l.ctx)
}

// Wait returns when the loop and its background work have ended.
func (l *Loop) Wait() { l.workers.Wait() }
