package launcher

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/cmd/internal/launcher/blame"
	"github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
	"github.com/mca/mca/params/verbatim"
)

// Ranks that catch SIGINT or SIGTERM have this long to end.
const (
	interruptWait = 5 * time.Second
	terminateWait = 30 * time.Second
)

func (l *launcher) param(name string) string {
	entry, _ := l.Settings.Params.Lookup(name)
	return entry.Value
}

// checkpointSignals returns the signals in the named parameters. It skips a wrong name, which ranks report.
func (l *launcher) checkpointSignals(names ...string) (signals []os.Signal) {
	for _, name := range names {
		for word := range strings.SplitSeq(l.param(name), ",") {
			if sig := job.ParseSignal(word); sig != 0 {
				signals = append(signals, sig)
			}
		}
	}
	return signals
}

// stopsOn reports whether sig asks the job to stop with a snapshot.
func (l *launcher) stopsOn(sig syscall.Signal) bool {
	return l.param("checkpoint_dir") != "" &&
		slices.Contains(l.checkpointSignals("checkpoint_stop_signals"), os.Signal(sig))
}

// setUpAdvice says how to go on after a stop in a run's set-up. A job that has snapshots refuses to be run again.
func (l *launcher) setUpAdvice() string {
	if restarting, _ := strconv.ParseBool(l.param("checkpoint_restart")); restarting || l.Handoff.Saved {
		return "to go on, run: mca restart " + verbatim.Quote(l.param("checkpoint_dir"))
	}
	return "run the job again"
}

func (l *launcher) catchSignals() (stop func()) {
	c := make(chan os.Signal, 8)
	l.signals = c
	// With SIGPIPE caught, a closed stdout is an error that can be acted on.
	signal.Notify(c, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGPIPE, syscall.SIGWINCH)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup it must stay ignored.
		signal.Notify(c, syscall.SIGHUP)
	}
	for _, sig := range l.checkpointSignals("checkpoint_signals", "checkpoint_stop_signals") {
		signal.Notify(c, sig)
	}
	signal.Ignore(syscall.SIGTTIN) // Reading standard input must not suspend a job in the background.
	return func() { signal.Stop(c) }
}

func signalNumber(sig os.Signal) syscall.Signal {
	n, _ := sig.(syscall.Signal) // The system sends no other kind.
	return n
}

// runInterruptibly does some work while no rank is running.
// If a signal, the timeout or a module ends the job, it cancels the work and returns the job's result.
func (l *launcher) runInterruptibly(
	ctx context.Context, work func(context.Context),
) (result blame.Result, interrupted bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		work(ctx)
		close(done)
	}()
	for {
		select {
		case <-done:
			return result, result.Status != 0
		case <-l.deadline:
			result = l.timeoutResult()
		case err := <-l.moduleFailures:
			result = l.moduleFailed(err)
		case s := <-l.signals:
			switch sig := signalNumber(s); {
			case !l.note(sig):
			case l.stopsOn(sig):
				result = blame.StoppedEarly(sig, l.setUpAdvice())
			case slices.Contains(l.checkpointSignals("checkpoint_signals"), s):
			case sig == syscall.SIGTERM || isInterrupt(sig):
				result = blame.InterruptedBy(sig)
			case sig == syscall.SIGTSTP:
				suspend()
			}
		}
		if result.Status != 0 {
			cancel()
		}
	}
}

func isInterrupt(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
}

// signalled handles a signal that the launcher gets during a run. Most signals are passed on to the ranks.
func (s *supervisor) signalled(sig syscall.Signal) {
	if !s.note(sig) {
		return
	}
	repeated := s.tracker.Forwarded[sig]
	command := agent.Command{Signal: sig}
	snapshot := slices.Contains(s.checkpointSignals("checkpoint_signals"), os.Signal(sig))
	if (snapshot || s.stopsOn(sig)) && s.imaging != nil {
		s.askForImages(sig)
		return
	}
	if snapshot || s.stopsOn(sig) {
		command.Pids = maps.Clone(s.pids)
	}
	switch {
	case s.stopsOn(sig) || sig == syscall.SIGTERM:
		s.announceEnd(sig)
		s.after(s.grace(sig), func() { s.endStragglers(sig) })
	case snapshot:
	case sig == syscall.SIGPIPE:
		return
	case sig == syscall.SIGTSTP:
		s.suspendJob()
		return
	case sig == syscall.SIGCONT:
		s.suspensions++
	case sig == syscall.SIGWINCH:
		s.broadcast(agent.Command{Signal: sig, Terminals: s.terminals()})
		return
	case isInterrupt(sig):
		s.announceEnd(sig)
		if repeated || s.tracker.Ending() {
			s.endPromptly(blame.InterruptedBy(sig))
		}
		s.after(interruptWait, func() { s.endPromptly(blame.InterruptedBy(sig)) })
	}
	s.tracker.Forwarded[sig] = true
	s.broadcast(command)
}

// announceEnd records that a signal is meant to end the job. It comes before the signal is passed on, so a
// rank whose program catches the signal and returns can always find out that its work may be undone.
func (s *supervisor) announceEnd(sig syscall.Signal) {
	s.final = true
	_ = s.hub.Module(0).Put(context.Background(), launch.SignalKey, []byte{byte(sig)}) // A hub cannot fail.
}

// grace returns how long processes may take to end after sig.
func (l *launcher) grace(sig syscall.Signal) time.Duration {
	if !l.stopsOn(sig) {
		return terminateWait
	}
	return params.Duration(params.Spec{Name: "checkpoint_grace"}).Get(l.Settings.Params)
}

// endStragglers ends processes that have outlived a signal outside the job: before mpi.Run, after it,
// or in a wrapper. Ranks inside the job enforce checkpoint_grace themselves, since only they know its current value.
func (s *supervisor) endStragglers(sig syscall.Signal) {
	if s.tracker.AnyInJob() {
		s.after(time.Second, func() { s.endStragglers(sig) })
	} else {
		// Those that have just left the job are about to exit.
		s.after(causeWait, func() { s.endPromptly(blame.InterruptedBy(sig)) })
	}
}

func (s *supervisor) cannotWrite(err error) {
	s.final = true
	if errors.Is(err, syscall.EPIPE) { // A reader such as head has seen enough.
		s.tracker.End(blame.Result{Status: 128 + int(syscall.SIGPIPE)})
	} else {
		message := "cannot write the job's output: " + err.Error()
		s.tracker.End(blame.Result{Status: blame.StatusFailed, Message: message})
	}
}
