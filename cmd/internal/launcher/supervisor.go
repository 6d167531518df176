package launcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/cmd/internal/launcher/blame"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/stream"
)

const (
	// causeWait is how long a failure that is only a consequence waits for its cause.
	causeWait = 700 * time.Millisecond
	// agentWait is how long the agents have to end their ranks.
	agentWait = 5 * time.Second
	// epochsPerRun keeps a run's reconfigurations from reaching the next run's epochs.
	epochsPerRun = 1 << 20
)

// A supervisor is the event loop of one run. Other goroutines post functions to it, which it runs one at a time.
// It passes the ranks' events to a blame.Tracker, and stops the ranks when that says that the run is ending.
type supervisor struct {
	*launcher
	*mapping
	hub       *bootstrap.Hub
	epoch     int
	events    chan func()
	done      chan struct{}   // It is closed when the loop has ended.
	abandoned context.Context // It ends when the agents are no longer waited for.
	abandon   context.CancelFunc
	imaging   *imaging // It is nil unless the snapshots are images.

	// Only the loop uses the fields below.
	tracker     *blame.Tracker
	liveAgents  int
	pids        map[int]int // It maps each rank to the process that joined, which may be a wrapper's child.
	migration   *migration
	stopping    bool // The agents have been told to end their ranks.
	suspensions int  // It counts each SIGTSTP and SIGCONT, so that a later one cancels an earlier.
	final       bool // The user or the scheduler wants the job to end.
	hostsFailed bool
	lostHosts   []string
}

func newSupervisor(l *launcher, m *mapping, images *job.Images) *supervisor {
	s := &supervisor{
		launcher: l, mapping: m, hub: bootstrap.NewHub(m.places), epoch: l.Handoff.Rerun * epochsPerRun,
		events: make(chan func()), done: make(chan struct{}),
		tracker: blame.NewTracker(m.places, l.stopsOn), liveAgents: len(m.agents), pids: map[int]int{},
	}
	s.tracker.SetUpAdvice = l.setUpAdvice()
	s.tracker.ShowHost = len(m.agents) > 1 || l.Hosts != nil
	l.lastHostCount, l.lastMapping = len(m.spec.Hosts), m.String()
	s.abandoned, s.abandon = context.WithCancel(context.Background())
	if images != nil {
		s.imaging = newImaging(s, images)
	}
	s.buildRequests()
	return s
}

// post runs event on the loop, unless the run is over.
func (s *supervisor) post(event func()) {
	select {
	case s.events <- event:
	case <-s.done:
	}
}

// after posts event after d. Time for which the launcher is suspended does not count.
func (s *supervisor) after(d time.Duration, event func()) *stream.Watchdog {
	return stream.NewWatchdog(d, func() { s.post(event) })
}

// run starts the ranks, and handles events until every agent has ended.
func (s *supervisor) run(ctx context.Context) {
	if s.imaging != nil {
		s.imaging.begin()
		defer s.imaging.end(ctx)
	}
	defer close(s.done)
	defer s.abandon()
	for _, h := range s.agents {
		go func() {
			err := h.serve(s)
			s.post(func() { s.agentEnded(h, err) })
		}()
	}
	for s.liveAgents > 0 {
		select {
		case event := <-s.events:
			event()
		case sig := <-s.signals:
			s.signalled(signalNumber(sig))
		case err := <-s.writeErrors:
			s.cannotWrite(err)
		case err := <-s.moduleFailures:
			s.final = true
			s.tracker.End(s.moduleFailed(err))
		case <-s.deadline:
			s.timedOut(ctx)
		case request := <-s.keeper.Moves():
			s.beginMigration(ctx, request)
		}
		s.stopRanksIfEnding()
	}
}

// stopRanksIfEnding tells the agents to end their ranks, the first time that it finds the run ending.
func (s *supervisor) stopRanksIfEnding() {
	if s.stopping || !s.tracker.Ending() {
		return
	}
	s.stopping = true
	if s.imaging != nil {
		s.imaging.cancel()
	}
	// Ranks that a restart is about to replace have nothing to tidy, so they are killed at once.
	// While the blame is provisional they are not, because how they end may still show the real cause.
	// Nor are they if they have a trace to finish.
	kill := s.tracker.SureOfCrash() && s.policy.Restarts < s.MaxRestarts && !s.collector.Active()
	s.broadcast(agent.Command{End: true, Kill: kill})
	s.after(agentWait, func() {
		// A host whose ranks are gone is not lost: it only waits for a slow reader of their output.
		for _, h := range s.agents {
			if slices.ContainsFunc(h.request.Ranks, func(r agent.Rank) bool { return s.tracker.Running(r.Number) }) {
				s.loseHost(h, errors.New("it does not answer"))
			}
		}
	})
}

// endPromptly ends the run with a result, and does not wait long for its output to be read.
func (s *supervisor) endPromptly(result blame.Result) {
	s.tracker.End(result)
	s.stopRanksIfEnding()
	s.abandonSoon()
}

// abandonSoon bounds the wait for the agents, and for whoever reads the job's output.
func (s *supervisor) abandonSoon() {
	s.after(agentWait/2, func() {
		s.abandon()
		s.liveAgents = 0
	})
}

func (s *supervisor) broadcast(c agent.Command) {
	for _, h := range s.agents {
		h.send(c)
	}
}

// reported takes in rank 0's report of the run's progress.
func (s *supervisor) reported(report []byte) {
	s.keeper.Hear(report)
	if s.keeper.Progress().Protected {
		s.restoreEnded(nil)
	}
}

func (s *supervisor) aborted(number int, f bootstrap.Failure) {
	if awaitCause := s.tracker.Aborted(number, f); awaitCause {
		s.after(causeWait, func() { s.tracker.BlameReport(number, f) })
	}
}

func (s *supervisor) exited(e agent.Event) {
	if interrupted := s.tracker.Exited(e.Rank, blame.Exit(e.Exit)); interrupted {
		s.abandonSoon()
	}
}

func (s *supervisor) agentEnded(h *host, err error) {
	s.liveAgents, h.done = s.liveAgents-1, true
	for _, r := range h.request.Ranks {
		s.tracker.Gone(r.Number)
	}
	if err != nil {
		s.hostFailed(h, err)
	}
}

// loseHost gives up on a host that does not answer. Later runs do not use it.
func (s *supervisor) loseHost(h *host, why error) {
	s.lostHosts = append(s.lostHosts, h.name)
	h.kill()
	s.hostFailed(h, why)
}

func (s *supervisor) hostFailed(h *host, why error) {
	s.hostsFailed = true
	s.tracker.HostFailed(h.name, why)
}
