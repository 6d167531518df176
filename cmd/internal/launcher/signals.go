package launcher

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

// How long ranks that catch a signal to stop may take over it.
const (
	interruptWait = 5 * time.Second
	terminateWait = 30 * time.Second
)

func (l *launcher) param(name string) string {
	entry, _ := l.Settings.Params.Lookup(name)
	return entry.Value
}

// checkpointSignals returns the signals in the named parameters. The ranks report a wrong one.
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
	return l.param("checkpoint_dir") != "" && slices.Contains(l.checkpointSignals("checkpoint_stop_signals"), os.Signal(sig))
}

func (l *launcher) listen() (stop func()) {
	c := make(chan os.Signal, 8)
	l.signals = c
	// With SIGPIPE caught, a closed stdout is an error that can be acted on.
	signal.Notify(c, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(c, syscall.SIGHUP)
	}
	for _, sig := range l.checkpointSignals("checkpoint_signals", "checkpoint_stop_signals") {
		signal.Notify(c, sig)
	}
	signal.Ignore(syscall.SIGTTIN) // forwarding stdin must not suspend a job in the background
	return func() { signal.Stop(c) }
}

func number(sig os.Signal) syscall.Signal {
	n, _ := sig.(syscall.Signal) // the system sends no other kind
	return n
}

// meanwhile does some work while no rank is running. If a signal or the timeout ends the job, it cuts the work short.
func (l *launcher) meanwhile(ctx context.Context, work func(context.Context)) (result Result, cut bool) {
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
			result = l.overtime()
		case s := <-l.signals:
			switch sig := number(s); {
			case l.stopsOn(sig):
				result = stoppedEarly(sig)
			case slices.Contains(l.checkpointSignals("checkpoint_signals"), s):
			case sig == syscall.SIGTERM || interrupts(sig):
				result = interruptedBy(sig)
			case sig == syscall.SIGTSTP:
				suspend()
			}
		}
		if result.Status != 0 {
			cancel()
		}
	}
}

func interrupts(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
}

func suspend() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) } // a process may always signal itself

func stoppedEarly(sig syscall.Signal) Result {
	return Result{Status: statusStopped, Message: "stopped by " + unix.SignalName(sig) + " before there was anything new to save; run the job again"}
}

func interruptedBy(sig syscall.Signal) Result {
	return Result{Status: 128 + int(sig), Message: "the job was stopped by " + unix.SignalName(sig), Interrupted: true}
}

func (s *supervisor) signalled(sig syscall.Signal) {
	again := s.forwarded[sig]
	command := agent.Command{Signal: sig}
	snapshot := slices.Contains(s.checkpointSignals("checkpoint_signals"), os.Signal(sig))
	if snapshot || s.stopsOn(sig) {
		command.Pids = maps.Clone(s.pids)
	}
	switch {
	case s.stopsOn(sig) || sig == syscall.SIGTERM:
		s.noteEnd(sig)
		s.after(s.grace(sig), func() { s.endStragglers(sig) })
	case snapshot:
	case sig == syscall.SIGPIPE:
		return
	case sig == syscall.SIGTSTP:
		s.broadcast(agent.Command{Signal: syscall.SIGSTOP})
		// The command has to leave before this process stops.
		s.after(100*time.Millisecond, suspend)
		return
	case interrupts(sig):
		s.noteEnd(sig)
		if again || s.ending {
			s.interrupted(sig)
		}
		s.after(interruptWait, func() { s.interrupted(sig) })
	}
	s.forwarded[sig] = true
	s.broadcast(command)
}

// noteEnd records that a signal is meant to end the job. It comes before the signal is passed on, so a
// rank whose program catches the signal and returns can always find out that its work may be undone.
func (s *supervisor) noteEnd(sig syscall.Signal) {
	s.last = true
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
// or in a wrapper. Ranks inside it keep to checkpoint_grace themselves, and only they know it for sure.
func (s *supervisor) endStragglers(sig syscall.Signal) {
	if slices.ContainsFunc(s.ranks, func(r rank) bool { return r.stage == joined && !r.ended }) {
		s.after(time.Second, func() { s.endStragglers(sig) })
	} else {
		s.after(causeWait, func() { s.interrupted(sig) }) // Those that have just left the job are about to exit.
	}
}

func (s *supervisor) interrupted(sig syscall.Signal) {
	s.end(interruptedBy(sig))
	s.leaveSoon()
}

func (s *supervisor) cannotWrite(err error) {
	if s.last = true; errors.Is(err, syscall.EPIPE) { // the reader has seen enough, as head does
		s.end(Result{Status: 128 + int(syscall.SIGPIPE)})
	} else {
		s.end(Result{Status: statusFailed, Message: "cannot write the job's output: " + err.Error()})
	}
}
