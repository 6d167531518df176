package launcher

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

func TestAHostIsGivenUpOneLimitAfterItsLastHeartbeat(t *testing.T) {
	set, err := params.Resolve([]params.Spec{launch.Heartbeat.Spec}, nil)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		s := &supervisor{launcher: &launcher{}, events: make(chan func())}
		s.Settings.Params = set
		h := &host{commands: make(chan agent.Command, 1), heartbeats: make(chan struct{})}
		done := make(chan struct{})
		defer close(done)
		go s.watchHost(h, done)
		for range 3 * heartbeatsPerLimit {
			if c := <-h.commands; !c.Heartbeat {
				t.Fatalf("got %+v, want a heartbeat", c)
			}
			h.heartbeats <- struct{}{}
		}
		lastHeard := time.Now()
		<-s.events
		if silence := time.Since(lastHeard); silence != launch.Heartbeat.Get(set) {
			t.Errorf("the host was given up after %v of silence", silence)
		}
	})
}
