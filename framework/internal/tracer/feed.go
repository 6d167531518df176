package tracer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/framework/trace"
)

// Batches come often at first, so that something is known even of a rank that is killed early.
const (
	firstPeriod = 20 * time.Millisecond
	lastPeriod  = time.Second
)

// stopTime is how long the modules have for a rank's last batches.
const stopTime = 10 * time.Second

var errStopTime = fmt.Errorf("it did not take the last events within %v", stopTime)

// A Feed gives one rank's batches to its modules and to the job's collector.
type Feed struct {
	settings   framework.Settings
	keepEvents bool
	wholeJob   []string // The collector runs these components.
	uplink     uplink
	batch      trace.Batch

	mu      sync.Mutex // It is held while a module is called.
	modules *framework.Selection[trace.Module]

	stop    chan string // It delivers the program's failure, or "".
	giveUp  context.CancelCauseFunc
	stopped chan struct{}
	err     error // It is set before stopped is closed.
}

// Open selects a rank's modules. Of rank, only the fields that say who it is are set.
func Open(ctx context.Context, r *framework.Registry, s framework.Settings, rank trace.Batch) (*Feed, error) {
	modules, err := trace.Framework.Select(ctx, r, s)
	if err != nil {
		return nil, err
	}
	f := &Feed{settings: s, modules: modules, batch: rank, stop: make(chan string, 1)}
	var own []framework.Selected[trace.Module]
	for _, m := range modules.Modules {
		var scope trace.Scope
		if scoper, ok := m.Module.(trace.Scoper); ok {
			scope = scoper.Scope()
		}
		f.keepEvents = f.keepEvents || !scope.TotalsOnly
		if scope.WholeJob {
			f.wholeJob, err = append(f.wholeJob, m.Name), errors.Join(err, m.Module.Close())
			f.uplink.events = f.uplink.events || !scope.TotalsOnly
		} else {
			own = append(own, m)
		}
	}
	modules.Modules = own
	return f, err
}

// InRank names the modules that run in the rank.
func (f *Feed) InRank() (names []string) {
	for _, m := range f.modules.Modules {
		names = append(names, m.Name)
	}
	return names
}

// Announce gives out the first batch. It tries the links in turn, until one leads to a collector that has the
// components. place is the same for ranks that share a host.
func (f *Feed) Announce(ctx context.Context, place int, links ...Link) error {
	f.batch.Start = time.Now().UnixNano()
	f.batch.End = f.batch.Start
	if err := f.record(ctx); err != nil || len(f.wholeJob) == 0 {
		return err
	}
	return f.uplink.connect(ctx, links, newHello(f.wholeJob, f.settings.Params, place), &f.batch)
}

// Start returns the rank's Recorder, whose batches flow until End.
func (f *Feed) Start() *Recorder {
	r := newRecorder(f.batch.Ranks, f.keepEvents)
	ctx, cancel := context.WithCancelCause(context.Background())
	f.giveUp, f.stopped = cancel, make(chan struct{})
	go func() {
		defer close(f.stopped)
		f.err = f.flow(ctx, r)
	}()
	return r
}

func (f *Feed) flow(ctx context.Context, r *Recorder) (err error) {
	for period := firstPeriod; !f.batch.Final; period = min(period*5/4, lastPeriod) {
		select {
		case <-time.After(period):
		case <-r.filling:
		case f.batch.Failure = <-f.stop:
			f.batch.Final = true
		}
		r.fill(&f.batch)
		f.uplink.send(ctx, f.batch)
		if err != nil {
			continue // The rank is failing, and only the collector is still told how.
		}
		if err = f.record(ctx); err != nil {
			f.settings.Fail(err)
		}
	}
	return err
}

func (f *Feed) record(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.modules.Modules {
		if err := m.Module.Record(ctx, &f.batch); err != nil {
			return fmt.Errorf("trace %s: %w", m.Name, err)
		}
	}
	return nil
}

// End has the last batch made, which tells of the failure if that is not nil. Only its first call has an effect.
func (f *Feed) End(failure error) {
	if f == nil {
		return
	}
	var why string
	if failure != nil {
		why = strings.ToValidUTF8(f.settings.Params.Mask(failure.Error()), "?")
	}
	select {
	case f.stop <- why:
	default:
	}
}

// Wait returns when the last batch has been given out, with the error of a module that has failed.
func (f *Feed) Wait() error {
	if f == nil || f.stopped == nil {
		return nil
	}
	defer f.giveUp(nil)
	defer stream.NewWatchdog(stopTime, func() { f.giveUp(errStopTime) }).Stop()
	<-f.stopped
	return f.err
}

// Enter tells the modules of a checkpoint state, and closes them at the last.
func (f *Feed) Enter(ctx context.Context, state checkpoint.State) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.modules.Enter(ctx, state)
	if state == checkpoint.Terminate {
		err = errors.Join(err, f.modules.Close())
	}
	return err
}
