package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// A simulation is a Coordinator's whole world, on the test's goroutine and with a clock that the test moves.
// Its two ranks obey at once, unless the test has made one of them busy.
type simulation struct {
	*Coordinator
	t      *testing.T
	now    time.Time
	events []*event
	log    strings.Builder

	busy      [2]bool // The rank reaches no safe point.
	returned  bool    // Rank 1's program has returned.
	storeHung bool
	failure   error // Publish returns it.
	prune     func() error
	ctx       context.Context // Background work gets it.

	ends      []protocol.Order // Rank 0 has had these End orders.
	stop      protocol.StopState
	published int
	replies   map[string]jobctl.Reply // It has the latest reply to each request.
}

type event struct {
	at  time.Time
	run func()
}

func simulate(t *testing.T, settings ...string) *simulation {
	s := &simulation{t: t, now: time.Unix(1e9, 0), replies: map[string]jobctl.Reply{}}
	s.ctx, s.prune = t.Context(), func() error { return nil }
	given := []params.Setting{{Name: "checkpoint_dir", Value: "/ckpt"}}
	for pair := range slices.Chunk(settings, 2) {
		given = append(given, params.Setting{Name: pair[0], Value: pair[1]})
	}
	for i := range given {
		given[i].Source.Kind = params.FromFlag
	}
	set, err := params.Resolve([]params.Spec{
		store.Dir.Spec, config.Interval.Spec, config.MTBF.Spec, config.StopAfter.Spec, config.Async.Spec,
		config.Timeout.Spec, config.Grace.Spec,
	}, given)
	if err != nil {
		t.Fatal(err)
	}
	logger := hclog.New(&hclog.LoggerOptions{Output: &s.log, Level: hclog.Warn})
	log := func() hclog.Logger { return logger }
	s.Coordinator = New(Env{
		Ranks: 2, Started: s.now, Params: func() *params.Set { return set }, Log: log,
		CheckChanges: func([]params.Setting) error { return nil },
		Clock:        s, Scheduler: s, Transport: s, Store: s, Tools: tools{s},
		Launcher: jobctl.NewReporter(func([]byte) error { return nil }, log),
	})
	s.StartClocks()
	return s
}

// pass runs the events of the next d, in order.
func (s *simulation) pass(d time.Duration) {
	end := s.now.Add(d)
	for len(s.events) > 0 {
		slices.SortStableFunc(s.events, func(a, b *event) int { return a.at.Compare(b.at) })
		next := s.events[0]
		if next.at.After(end) {
			break
		}
		s.now, s.events = next.at, s.events[1:]
		next.run()
	}
	s.now = end
}

func (s *simulation) Now() time.Time  { return s.now }
func (s *simulation) Post(run func()) { s.After(0, run) }

func (s *simulation) After(d time.Duration, run func()) func() {
	e := &event{s.now.Add(d), run}
	s.events = append(s.events, e)
	return func() { e.run = func() {} }
}

func (s *simulation) AfterRunning(d time.Duration, run func()) func() { return s.After(d, run) }

func (s *simulation) Background(work func(context.Context)) {
	if !s.storeHung {
		s.Post(func() { work(s.ctx) })
	}
}

func (s *simulation) Order(rank int, o protocol.Order) {
	answer := func(r protocol.Report) {
		r.Rank, r.Attempt = rank, o.Attempt
		s.Post(func() { s.Report(r) })
	}
	switch {
	case o.Kind == protocol.Ask && rank == 1 && s.returned:
		answer(protocol.Report{Kind: protocol.Left, Err: &fault.Error{Kind: fault.Returned, Message: "it is over"}})
	case o.Kind == protocol.Ask:
		answer(protocol.Report{Kind: protocol.Counted})
	case o.Kind == protocol.Target && !s.busy[rank]:
		answer(protocol.Report{Kind: protocol.Parked})
	case o.Kind == protocol.Quiesce:
		answer(protocol.Report{Kind: protocol.Quiet})
	case o.Kind == protocol.Drain:
		answer(protocol.Report{Kind: protocol.Captured})
	case o.Kind == protocol.Write:
		answer(protocol.Report{Kind: protocol.Written})
	case o.Kind == protocol.End && rank == 0:
		s.ends = append(s.ends, o)
	}
}

func (s *simulation) Stop(_ int, stop protocol.StopState) { s.stop = stop }
func (s *simulation) Prune(context.Context) error         { return s.prune() }
func (s *simulation) QueueRecord(string)                  {}
func (s *simulation) Record(string)                       {}

func (s *simulation) Place(_ context.Context, attempt int) (snapshot.Place, error) {
	return snapshot.Place{Number: s.published + 1, Attempt: attempt}, nil
}

func (s *simulation) Publish(_ context.Context, place snapshot.Place, _ []snapshot.Share) (*snapshot.Manifest, error) {
	if s.failure == nil {
		s.published++
	}
	return &snapshot.Manifest{Number: place.Number}, s.failure
}

type tools struct{ s *simulation }

func (t tools) Reply(id string, r jobctl.Reply) { t.s.replies[id] = r }
func (tools) Reopening()                        {}
func (tools) Reopened()                         {}

func (s *simulation) expectSnapshots(n int) {
	s.t.Helper()
	if s.published != n {
		s.t.Fatalf("there are %d snapshots, not %d; the log has %q", s.published, n, &s.log)
	}
}

func (s *simulation) expectWarnings(n int, text string) {
	s.t.Helper()
	if strings.Count(s.log.String(), text) != n {
		s.t.Fatalf("the log does not have %q %d times: %s", text, n, &s.log)
	}
}

func (s *simulation) expectOutcome(id string, snapshot int, problem string) {
	s.t.Helper()
	r := s.replies[id]
	if !r.Done || r.Snapshot != snapshot || !strings.Contains(cmp.Or(r.Err, "none"), problem) {
		s.t.Fatalf("the reply to %s is %+v", id, r)
	}
}

func TestIntervalCountsFromTheLastSnapshot(t *testing.T) {
	s := simulate(t, "checkpoint_interval", "1h")
	s.pass(90 * time.Minute)
	s.expectSnapshots(1)
	s.Request(jobctl.Request{ID: "a", Snapshot: true})
	s.pass(59 * time.Minute)
	s.expectOutcome("a", 2, "none")
	s.expectSnapshots(2)
	s.pass(time.Minute)
	s.expectSnapshots(3)
}

func TestToolTimesOutButTheClockWaitsForALongStep(t *testing.T) {
	s := simulate(t, "checkpoint_interval", "1h")
	s.busy = [2]bool{true, true}
	s.pass(5 * time.Hour)
	s.expectWarnings(1, "waits for the next safe point")
	s.expectWarnings(0, "failed")
	s.Request(jobctl.Request{ID: "a", Snapshot: true})
	s.pass(time.Minute)
	s.expectOutcome("a", 0, "rank 0 has not reached a safe point")
	s.busy = [2]bool{}
	s.pass(time.Second)
	s.expectSnapshots(1)
}

func TestParkedRanksAreReleasedIfAnotherNeverParks(t *testing.T) {
	s := simulate(t, "checkpoint_interval", "1h")
	s.busy[1] = true
	s.pass(time.Hour + time.Minute)
	s.expectWarnings(1, "rank 1 has not reached a safe point")
	if len(s.ends) != 1 || !s.Idle() {
		t.Errorf("the ranks were told %+v", s.ends)
	}
}

func TestHungStoreDoesNotHoldAStopForEver(t *testing.T) {
	s := simulate(t)
	s.storeHung = true
	s.Request(jobctl.Request{ID: "a", Snapshot: true, Stop: true})
	s.pass(time.Minute)
	s.expectOutcome("a", 0, "the store did not answer")
	if s.ends[0].Goal.Stop {
		t.Error("the job stops without a snapshot")
	}
}

func TestDataOfAnUnconfirmedManifestIsKept(t *testing.T) {
	s := simulate(t)
	for i, failure := range []error{errors.New("disk full"), snapshot.ErrUnconfirmed} {
		s.failure = failure
		s.Request(jobctl.Request{ID: "a", Snapshot: true})
		s.pass(0)
		s.expectOutcome("a", 0, failure.Error())
		if s.ends[i].KeepData != (i == 1) {
			t.Errorf("after %q the ranks were told %+v", failure, s.ends[i])
		}
	}
}

func TestPruningWarnsOnlyOfItsOwnFailure(t *testing.T) {
	s := simulate(t, "checkpoint_interval", "1m")
	s.prune = func() error { return errors.New("the folder is read-only") }
	s.pass(time.Minute)
	s.expectWarnings(1, "could not remove")

	ctx, fail := context.WithCancelCause(t.Context())
	s.ctx, s.prune = ctx, func() error {
		fail(errors.New("a rank was lost"))
		return context.Cause(ctx)
	}
	s.pass(time.Minute)
	s.expectSnapshots(2)
	s.expectWarnings(1, "could not remove")
}

func TestLoopRunsNoEventAfterItsEnd(t *testing.T) {
	for range 50 { // A select chooses at random.
		ctx, end := context.WithCancel(t.Context())
		l := NewLoop(ctx)
		l.Post(func() {
			l.Post(func() { t.Error("an event ran after the end") })
			end()
		})
		l.Wait()
	}
}

func TestOneSignalToEveryRankIsOneSnapshot(t *testing.T) {
	s := simulate(t)
	for i, rank := range []int{0, 1, 1, 0} {
		s.Signal(rank, protocol.Signal{})
		s.pass(time.Millisecond)
		s.expectSnapshots(i/2 + 1)
	}
}

func TestStopSignalIsTriedAgain(t *testing.T) {
	s := simulate(t)
	s.failure = errors.New("disk full")
	s.Signal(1, protocol.Signal{Stop: true, Number: syscall.SIGTERM})
	s.pass(time.Second)
	if s.stop != (protocol.StopState{Signal: syscall.SIGTERM}) {
		t.Errorf("with nothing saved, the ranks were told %+v", s.stop)
	}
	s.failure = nil
	s.pass(4 * time.Second)
	if s.stop != (protocol.StopState{Signal: syscall.SIGTERM, Snapshot: 1, Fresh: true}) || !s.ends[1].Goal.Stop {
		t.Errorf("the ranks were told %+v and %+v", s.stop, s.ends)
	}
}

func TestJobMovesOnlyIfNobodyElseAskedItToStop(t *testing.T) {
	for _, alsoUser := range []bool{false, true} {
		s := simulate(t)
		s.Request(jobctl.Request{ID: "launcher", Stop: true, Moving: true})
		s.Request(jobctl.Request{ID: "user", Snapshot: true, Stop: alsoUser})
		s.pass(0)
		s.expectOutcome("user", 1, "none")
		if progress := s.env.Launcher.Progress(); !progress.Stopped || progress.Moving == alsoUser {
			t.Errorf("the launcher was told %+v", progress)
		}
	}
}

func TestReopeningIsAnsweredOnceItIsOver(t *testing.T) {
	s := simulate(t)
	s.Request(jobctl.Request{ID: "a", Reopen: true, Settings: []params.Setting{{Name: "btl", Value: "tcp"}}})
	s.pass(time.Minute)
	s.expectWarnings(1, "have not reopened")
	if s.replies["a"].Done || len(s.ends[0].Settings) != 1 {
		t.Fatalf("the tool was told %+v, and the ranks %+v", s.replies["a"], s.ends)
	}
	s.Reopened(errors.New("no route"))
	s.expectOutcome("a", 0, "goes on with the old ones: no route")
	if changes := s.env.Launcher.Progress().Changes; len(changes) > 0 {
		t.Error("the launcher was told of refused settings:", changes)
	}
}

func TestJobThatOutlivesARankSaysWhyItTakesNoSnapshots(t *testing.T) {
	s := simulate(t, "checkpoint_interval", "1s")
	s.returned = true
	s.pass(time.Minute)
	s.expectWarnings(0, "WARN")
	s.pass(time.Hour)
	s.expectWarnings(1, "no more can be taken: rank 1: it is over")
	s.Signal(0, protocol.Signal{Stop: true, Number: syscall.SIGTERM})
	s.pass(25 * time.Second)
	s.expectWarnings(1, "checkpoint_grace is nearly over: rank 1: it is over")
}
