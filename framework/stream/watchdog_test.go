package stream

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchdog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, start := errors.New("late"), time.Now()
		ctx, cancel := WithWatchdog(t.Context(), time.Minute, late)
		defer cancel()
		<-ctx.Done()
		if took := time.Since(start); took != time.Minute || !errors.Is(context.Cause(ctx), late) {
			t.Errorf("the context ended after %v with %v", took, context.Cause(ctx))
		}

		NewWatchdog(time.Second, func() { t.Error("a stopped watchdog expired") }).Stop()
		expired := make(chan time.Time)
		start = time.Now()
		w := NewWatchdog(time.Minute, func() { expired <- time.Now() })
		w.mu.Lock()
		w.since = w.since.Add(-time.Hour) // This is how a suspension looks from inside.
		w.mu.Unlock()
		if took := (<-expired).Sub(start); took < 58*time.Second {
			t.Errorf("after a suspension the watchdog expired in %v", took)
		}
	})
}
