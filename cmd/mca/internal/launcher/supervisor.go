package launcher

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/cmd/mca/internal/agent"
	"github.com/mca/mca/framework/bootstrap"
)

const (
	// causeWait is how long a failure that is only a consequence waits for its cause.
	causeWait = 700 * time.Millisecond
	// agentWait is how long the agents have to end their ranks.
	agentWait = 5 * time.Second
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

// A supervisor decides a job's fate. Everything that happens reaches it as a
// function, which runs on its one goroutine.
type supervisor struct {
	job            Job
	hub            *bootstrap.Hub
	hosts          []*host
	stdout, stderr *output
	events         chan func()
	over           chan struct{}
	abandoned      context.Context // ends when the agents are no longer waited for
	abandon        context.CancelFunc

	ranks     []rank
	serving   int // hosts
	anyJoined bool
	absent    int         // a rank that exited without joining, or -1
	programs  map[int]int // by rank, the pid that joined
	forwarded map[syscall.Signal]bool

	ending  bool
	result  Result
	stopped int  // ranks that were still running when it began to end
	hearsay bool // the result is a rank's own account, which a crash elsewhere would explain
}

func newSupervisor(job Job, hub *bootstrap.Hub) *supervisor {
	s := &supervisor{
		job: job, hub: hub, events: make(chan func()), over: make(chan struct{}),
		ranks: make([]rank, len(job.Hosts)), absent: -1, programs: map[int]int{}, forwarded: map[syscall.Signal]bool{},
	}
	s.abandoned, s.abandon = context.WithCancel(context.Background())
	s.stdout, s.stderr = newOutputs(job, func(err error) { s.post(func() { s.cannotWrite(err) }) })
	return s
}

func (s *supervisor) post(event func()) {
	select {
	case s.events <- event:
	case <-s.over:
	}
}

func (s *supervisor) after(d time.Duration, event func()) {
	time.AfterFunc(d, func() { s.post(event) })
}

func (s *supervisor) run() Result {
	defer close(s.over)
	defer s.abandon()
	signals := make(chan os.Signal, 8)
	defer listen(signals, s.checkpointSignals("checkpoint_signals", "checkpoint_stop_signals"))()
	if s.job.Timeout > 0 {
		s.after(s.job.Timeout, s.timedOut)
	}
	s.serving = len(s.hosts)
	for _, h := range s.hosts {
		go func() {
			err := h.serve(s)
			s.post(func() { s.hostEnded(h, err) })
		}()
	}
	for s.serving > 0 {
		select {
		case event := <-s.events:
			event()
		case sig := <-signals:
			if sig, ok := sig.(syscall.Signal); ok {
				s.signalled(sig)
			}
		}
	}
	if s.stopped > 0 && s.result.Message != "" {
		s.result.Message += "; stopped the other " + plural(s.stopped, "rank")
	}
	if s.result.Message != "" {
		s.stderr.endLine()
	}
	s.result.Joined = s.anyJoined
	return s.result
}

// end ends the job, unless it is ending already.
func (s *supervisor) end(result Result) {
	if s.ending {
		return
	}
	s.ending, s.result = true, result
	s.command(agent.Command{End: true})
	s.after(agentWait, func() {
		// Once the ranks are gone, only a slow reader of their output is left to wait for.
		if slices.ContainsFunc(s.ranks, func(r rank) bool { return !r.ended }) {
			s.abandon()
		}
	})
}

func (s *supervisor) command(c agent.Command) {
	for _, h := range s.hosts {
		h.command(c)
	}
}

// blame ends the job because of one rank.
func (s *supervisor) blame(number, status int, what, detail string) {
	if !s.ending {
		for other, r := range s.ranks {
			if other != number && (!r.ended || r.stage == reported) {
				s.stopped++
			}
		}
		s.end(Result{Status: status, Message: s.describe(number, what), Detail: detail})
	}
}

func (s *supervisor) describe(number int, what string) string {
	return fmt.Sprintf("rank %d (pid %d on %s) %s", number, s.ranks[number].pid, s.job.Hosts[number], what)
}

func (s *supervisor) joined(number, pid int) {
	s.programs[number] = pid
	s.ranks[number].stage, s.anyJoined = joined, true
	s.checkAbsent()
}

func (s *supervisor) checkAbsent() {
	if s.anyJoined && s.absent >= 0 {
		s.blame(s.absent, statusFailed, "exited without joining the job, while other ranks wait for it; every rank must call mpi.Main", "")
	}
}

func (s *supervisor) aborted(number int, f bootstrap.Failure) {
	s.ranks[number].stage = reported
	blame := func() { s.blame(number, f.Status, "failed: "+strings.ReplaceAll(f.Message, "\n", "; "), f.Detail) }
	switch {
	case s.ending:
	case f.JobWide:
		s.end(Result{Status: f.Status, Message: f.Message})
	case f.Consequence:
		if s.result.Message == "" { // in case all ranks end before the wait does
			s.result = Result{Status: f.Status, Message: s.describe(number, "failed: "+f.Message)}
			s.after(causeWait, blame)
		}
	default:
		s.hearsay = true
		blame()
	}
}

func (s *supervisor) exited(e agent.Event) {
	r := &s.ranks[e.Rank]
	r.ended = true
	killed := "was killed by " + unix.SignalName(e.Signal)
	switch {
	case e.Err != "":
		s.end(Result{Status: e.Status, Message: e.Err + s.where(e.Rank)})
	case r.stage == reported || e.Killed:
	case e.Status == statusStopped && r.stage == finished: // the others are on their way out too
		if !s.ending {
			s.result.Status = statusStopped
		}
	case s.stopsOn(e.Signal): // before the rank could catch it
		s.end(Result{Status: statusStopped, Message: "stopped by " + unix.SignalName(e.Signal) + " before there was anything new to save; run the job again"})
	case s.forwarded[e.Signal]:
		s.interrupted(e.Signal)
	case e.Signal != 0 && s.hearsay:
		s.hearsay, s.result = false, Result{Status: e.Status, Message: s.describe(e.Rank, killed)}
	case e.Signal != 0:
		s.blame(e.Rank, e.Status, killed, "")
	case e.Status != 0:
		s.blame(e.Rank, e.Status, fmt.Sprint("exited with status ", e.Status), "")
	case r.stage == joined:
		s.blame(e.Rank, statusFailed, "exited in the middle of the job; return from the function given to mpi.Main instead", "")
	case r.stage == outside:
		s.absent = e.Rank
		s.checkAbsent()
	}
}

func (s *supervisor) where(number int) string {
	if len(s.hosts) == 1 {
		return ""
	}
	return " (on " + s.job.Hosts[number] + ")"
}

func (s *supervisor) hostEnded(h *host, err error) {
	s.serving--
	for _, r := range h.orders.Ranks {
		s.ranks[r.Number].ended = true
	}
	if err != nil {
		s.end(Result{Status: statusFailed, Message: fmt.Sprintf("lost host %s: %v", h.name, err)})
	}
}

func (s *supervisor) timedOut() {
	s.end(Result{Status: statusTimeout, Message: fmt.Sprintf("the job ran past --timeout %v; stopped it", s.job.Timeout)})
	s.leaveSoon()
}

// leaveSoon stops waiting even for a reader of the output.
func (s *supervisor) leaveSoon() {
	s.after(agentWait/2, func() {
		s.abandon()
		s.serving = 0
	})
}
