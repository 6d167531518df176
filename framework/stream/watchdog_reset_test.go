package stream

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestResetGivesTheWholeLimitAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expired := make(chan time.Time, 1)
		w := NewWatchdog(time.Minute, func() { expired <- time.Now() })
		time.Sleep(50 * time.Second)
		w.Reset()
		reset := time.Now()
		if waited := (<-expired).Sub(reset); waited != time.Minute {
			t.Errorf("it expired %v after the reset", waited)
		}
	})
}
