package launcher

import (
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/cmd/mca/internal/agent"
	"github.com/mca/mca/framework/job"
)

// How long ranks that catch a signal to stop may take over it.
const (
	interruptWait = 5 * time.Second
	terminateWait = 30 * time.Second
)

func (s *supervisor) param(name string) string {
	entry, _ := s.job.Settings.Params.Lookup(name)
	return entry.Value
}

// checkpointSignals returns the signals in the named parameters. The ranks report a wrong one.
func (s *supervisor) checkpointSignals(names ...string) (signals []os.Signal) {
	for _, name := range names {
		for word := range strings.SplitSeq(s.param(name), ",") {
			if sig := job.ParseSignal(word); sig != 0 {
				signals = append(signals, sig)
			}
		}
	}
	return signals
}

// stopsOn reports whether sig asks the job to stop with a snapshot.
func (s *supervisor) stopsOn(sig syscall.Signal) bool {
	return s.param("checkpoint_dir") != "" && slices.Contains(s.checkpointSignals("checkpoint_stop_signals"), os.Signal(sig))
}

func listen(c chan<- os.Signal, more []os.Signal) (stop func()) {
	// With SIGPIPE caught, a closed stdout is an error that can be acted on.
	signal.Notify(c, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(c, syscall.SIGHUP)
	}
	for _, sig := range more {
		signal.Notify(c, sig)
	}
	signal.Ignore(syscall.SIGTTIN) // forwarding stdin must not suspend a job in the background
	return func() { signal.Stop(c) }
}

func (s *supervisor) signalled(sig syscall.Signal) {
	again := s.forwarded[sig]
	command := agent.Command{Signal: sig}
	snapshot := slices.Contains(s.checkpointSignals("checkpoint_signals"), os.Signal(sig))
	if snapshot || s.stopsOn(sig) {
		command.Pids = maps.Clone(s.programs)
	}
	switch {
	case s.stopsOn(sig) || sig == syscall.SIGTERM:
		s.after(terminateWait, func() {
			if !s.anyJoined { // or the ranks keep to checkpoint_grace, which only they know for sure
				s.interrupted(sig)
			}
		})
	case snapshot:
	case sig == syscall.SIGPIPE:
		return
	case sig == syscall.SIGTSTP:
		s.command(agent.Command{Signal: syscall.SIGSTOP})
		// The command has to leave before this process stops.
		s.after(100*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) })
		return
	case sig == syscall.SIGINT || sig == syscall.SIGHUP || sig == syscall.SIGQUIT:
		if again || s.ending {
			s.interrupted(sig)
		}
		s.after(interruptWait, func() { s.interrupted(sig) })
	}
	s.forwarded[sig] = true
	s.command(command)
}

func (s *supervisor) interrupted(sig syscall.Signal) {
	s.end(Result{Status: 128 + int(sig), Message: "the job was stopped by " + unix.SignalName(sig), Interrupted: true})
	s.leaveSoon()
}

func (s *supervisor) cannotWrite(err error) {
	if errors.Is(err, syscall.EPIPE) { // the reader has seen enough, as head does
		s.end(Result{Status: 128 + int(syscall.SIGPIPE)})
	} else {
		s.end(Result{Status: statusFailed, Message: "cannot write the job's output: " + err.Error()})
	}
}
