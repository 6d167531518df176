package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/launch"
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

type stage int

const (
	outside stage = iota // it has not joined, and may be no mca program at all
	joined
	finished
	reported // it has told us why it failed
)

type rank struct {
	pid   int
	stage stage
	ended bool
}

// A supervisor decides a run's fate. Everything that happens reaches it as a
// function, which runs on its one goroutine.
type supervisor struct {
	*launcher
	*layout
	hub       *bootstrap.Hub
	epoch     int
	events    chan func()
	over      chan struct{}
	abandoned context.Context // ends when the agents are no longer waited for
	abandon   context.CancelFunc

	ranks     []rank
	serving   int // hosts
	anyJoined bool
	absent    int         // a rank that exited without joining, or -1
	pids      map[int]int // by rank, the one that joined
	forwarded map[syscall.Signal]bool
	move      *move

	ending      bool
	result      Result
	stopped     int  // ranks that were still running when it began to end
	hearsay     bool // the result is a rank's own account, which a crash elsewhere would explain
	hostsFailed bool
	last        bool // the user or the scheduler wants the job to end
}

func newSupervisor(l *launcher, y *layout) *supervisor {
	s := &supervisor{
		launcher: l, layout: y, hub: bootstrap.NewHub(y.places), epoch: l.Handoff.Rerun * epochsPerRun, events: make(chan func()), over: make(chan struct{}),
		ranks: make([]rank, len(y.places)), absent: -1, pids: map[int]int{}, forwarded: map[syscall.Signal]bool{},
	}
	l.hostCount, l.where = len(y.hosts), y.String()
	s.abandoned, s.abandon = context.WithCancel(context.Background())
	s.plan()
	return s
}

func (s *supervisor) post(event func()) {
	select {
	case s.events <- event:
	case <-s.over:
	}
}

func (s *supervisor) after(d time.Duration, event func()) {
	stream.NewWatchdog(d, func() { s.post(event) })
}

func (s *supervisor) run(ctx context.Context) {
	defer close(s.over)
	defer s.abandon()
	s.serving = len(s.agents)
	for _, h := range s.agents {
		go func() {
			err := h.serve(s)
			s.post(func() { s.hostEnded(h, err) })
		}()
	}
	for beats := time.Tick(launch.Heartbeat.Get(s.Settings.Params) / agent.Beats); s.serving > 0; {
		select {
		case event := <-s.events:
			event()
		case sig := <-s.signals:
			s.signalled(number(sig))
		case err := <-s.unwritable:
			s.cannotWrite(err)
		case <-beats:
			s.beat()
		case <-s.deadline:
			s.timedOut(ctx)
		case request := <-s.keeper.Moves():
			s.beginMove(ctx, request)
		}
	}
	if s.stopped > 0 && s.result.Message != "" {
		s.result.Message += "; stopped the other " + plural(s.stopped, "rank")
	}
}

// end ends the run, unless it is ending already.
func (s *supervisor) end(result Result) {
	if s.ending {
		return
	}
	s.ending, s.result = true, result
	// Ranks that are about to be replaced have nothing to tidy, and a guess at the cause may yet be bettered.
	s.broadcast(agent.Command{End: true, Kill: result.crash && !s.hearsay && s.restarts < s.MaxRestarts})
	s.after(agentWait, func() {
		// Once its ranks are gone, only a slow reader of their output is left to wait for.
		for _, h := range s.agents {
			if slices.ContainsFunc(h.orders.Ranks, func(r agent.Rank) bool { return !s.ranks[r.Number].ended }) {
				s.lose(h, errors.New("it does not answer"))
			}
		}
	})
}

func (s *supervisor) broadcast(c agent.Command) {
	for _, h := range s.agents {
		h.command(c)
	}
}

// heard takes in rank 0's news.
func (s *supervisor) heard(news []byte) {
	if s.keeper.Hear(news); s.keeper.Progress().Protected {
		s.arrived(nil)
	}
}

// blame ends the run because of one rank. The result's message says what that did.
func (s *supervisor) blame(number int, result Result) {
	if !s.ending {
		for other, r := range s.ranks {
			if other != number && (!r.ended || r.stage == reported) {
				s.stopped++
			}
		}
		result.Message = s.describe(number, result.Message)
		s.end(result)
	}
}

func (s *supervisor) describe(number int, what string) string {
	return fmt.Sprintf("rank %d (pid %d on %s) %s", number, s.ranks[number].pid, s.places[number], what)
}

func (s *supervisor) joined(number, pid int) {
	s.pids[number] = pid
	s.ranks[number].stage, s.anyJoined = joined, true
	s.checkAbsent()
}

func (s *supervisor) checkAbsent() {
	if s.anyJoined && s.absent >= 0 {
		s.blame(s.absent, Result{Status: statusFailed, Message: "exited without joining the job, while other ranks wait for it; every rank must call mpi.Main"})
	}
}

func (s *supervisor) aborted(number int, f bootstrap.Failure) {
	s.ranks[number].stage = reported
	blame := func() {
		s.hearsay = s.hearsay || !s.ending
		s.blame(number, Result{Status: f.Status, Message: "failed: " + strings.ReplaceAll(f.Message, "\n", "; "), Detail: f.Detail, crash: f.Crash || f.Consequence})
	}
	switch {
	case s.ending:
	case f.JobWide:
		s.end(Result{Status: f.Status, Message: f.Message})
	case f.Consequence:
		if s.result.Message == "" { // in case all ranks end before the wait does
			s.result = Result{Status: f.Status, Message: s.describe(number, "failed: "+f.Message), crash: true}
			s.after(causeWait, blame)
		}
	default:
		blame()
	}
}

func (s *supervisor) exited(e agent.Event) {
	r := &s.ranks[e.Rank]
	r.ended = true
	if passedOn := syscall.Signal(e.Status - 128); s.forwarded[passedOn] { // as a wrapper reports it, too
		e.Signal = passedOn
	}
	killed := "was killed by " + unix.SignalName(e.Signal)
	switch {
	case e.Err != "":
		s.end(Result{Status: e.Status, Message: e.Err + s.on(e.Rank)})
	case r.stage == reported || e.Killed:
	case e.Status == statusStopped && r.stage == finished: // the others are on their way out too
		if !s.ending {
			s.result.Status = statusStopped
		}
	case s.stopsOn(e.Signal) && r.stage == finished: // It had gone on after mpi.Run.
		s.interrupted(e.Signal)
	case s.stopsOn(e.Signal): // before the rank could catch it
		s.end(stoppedEarly(e.Signal))
	case s.forwarded[e.Signal]:
		s.interrupted(e.Signal)
	case e.Signal != 0 && s.hearsay:
		s.hearsay, s.result = false, Result{Status: e.Status, Message: s.describe(e.Rank, killed), crash: true}
	case e.Signal != 0:
		s.blame(e.Rank, Result{Status: e.Status, Message: killed, crash: true})
	case e.Status != 0: // over 128, it is a wrapper's word for a signal
		s.blame(e.Rank, Result{Status: e.Status, Message: fmt.Sprint("exited with status ", e.Status), crash: r.stage == joined || e.Status > 128})
	case r.stage == joined:
		s.blame(e.Rank, Result{Status: statusFailed, Message: "exited in the middle of the job; return from the function given to mpi.Main instead", crash: true})
	case r.stage == outside:
		s.absent = e.Rank
		s.checkAbsent()
	}
}

func (s *supervisor) on(number int) string {
	if len(s.agents) == 1 && s.Hosts == nil {
		return ""
	}
	return " (on " + s.places[number] + ")"
}

func (s *supervisor) hostEnded(h *host, err error) {
	s.serving, h.done = s.serving-1, true
	for _, r := range h.orders.Ranks {
		s.ranks[r.Number].ended = true
	}
	if err != nil {
		s.hostFailed(h, err)
	}
}

// leaveSoon stops waiting even for a reader of the output.
func (s *supervisor) leaveSoon() {
	s.after(agentWait/2, func() {
		s.abandon()
		s.serving = 0
	})
}
