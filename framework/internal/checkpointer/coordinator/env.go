package coordinator

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
)

// An Env is all that a Coordinator knows of the world.
type Env struct {
	Ranks        int
	FreeCut      bool
	NoSafePoints bool
	Started      time.Time // The job's first run began then.
	// Params and Log are functions because a reconfiguration replaces both.
	Params func() *params.Set
	Log    func() hclog.Logger
	// CheckChanges fails if a running job cannot take the settings.
	CheckChanges func([]params.Setting) error

	Clock     Clock
	Scheduler Scheduler
	Transport Transport
	Store     Store
	Tools     Tools
	Launcher  *jobctl.Reporter
	Images    ImageWaiter // It is nil unless the snapshots are images.
}

// A Clock tells the time, and posts events to the Scheduler later. An event that has been cancelled never runs.
type Clock interface {
	Now() time.Time
	After(d time.Duration, event func()) (cancel func())
	// AfterRunning is After, but does not count time for which the process is suspended.
	AfterRunning(d time.Duration, event func()) (cancel func())
}

// A Scheduler runs a Coordinator's events one at a time.
type Scheduler interface {
	// Post queues an event. Any goroutine may call it.
	Post(event func())
	// Background runs work that may block, once no other is under way. Its context ends with the job.
	Background(work func(context.Context))
}

// A Transport carries messages to ranks. It reports no errors, since a broken link ends the job.
type Transport interface {
	Order(rank int, o protocol.Order)
	Stop(rank int, s protocol.StopState)
}

// A Store is the job's checkpoint directory.
type Store interface {
	// Place returns where the ranks are to write an attempt's data.
	Place(ctx context.Context, attempt int) (snapshot.Place, error)
	// Publish makes a snapshot of that data.
	Publish(ctx context.Context, place snapshot.Place, shares []snapshot.Share) (*snapshot.Manifest, error)
	// Prune removes the snapshots that are no longer needed.
	Prune(ctx context.Context) error
	// Record adds a line to the event log.
	Record(event string)
	// QueueRecord is Record without the wait. Unlike the other methods, it never blocks.
	QueueRecord(event string)
}

// Tools is the way back to those who have made requests. A jobctl.Server implements it.
type Tools interface {
	Reply(id string, r jobctl.Reply)
	// Reopening and Reopened are called before and after the transports are reopened.
	Reopening()
	Reopened()
}

// A timer holds at most one pending event.
type timer struct{ cancel func() }

// set replaces the pending event with one that after posts, or with none if d is 0.
func (t *timer) set(after func(time.Duration, func()) func(), d time.Duration, event func()) {
	t.stop()
	if d > 0 {
		t.cancel = after(d, event)
	}
}

func (t *timer) stop() {
	if t.cancel != nil {
		t.cancel()
		t.cancel = nil
	}
}
