package launcher

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/cmd/mca/internal/agent"
)

// How long ranks that catch a signal to stop may take over it.
const (
	interruptWait = 5 * time.Second
	terminateWait = 30 * time.Second
)

func listen(c chan<- os.Signal) (stop func()) {
	// With SIGPIPE caught, a closed stdout is an error that can be acted on.
	signal.Notify(c, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(c, syscall.SIGHUP)
	}
	signal.Ignore(syscall.SIGTTIN) // forwarding stdin must not suspend a job in the background
	return func() { signal.Stop(c) }
}

func (s *supervisor) signalled(sig syscall.Signal) {
	again := s.forwarded[sig]
	switch sig {
	case syscall.SIGPIPE:
		return
	case syscall.SIGTSTP:
		s.command(agent.Command{Signal: syscall.SIGSTOP})
		// The command has to leave before this process stops.
		s.after(100*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) })
		return
	case syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT:
		if again || s.ending {
			s.interrupted(sig)
		}
		s.after(interruptWait, func() { s.interrupted(sig) })
	case syscall.SIGTERM:
		s.after(terminateWait, func() { s.interrupted(sig) })
	default:
	}
	s.forwarded[sig] = true
	s.command(agent.Command{Signal: sig})
}

func (s *supervisor) interrupted(sig syscall.Signal) {
	s.end(Result{Status: 128 + int(sig), Message: "the job was stopped by " + unix.SignalName(sig)})
	s.leaveSoon()
}

func (s *supervisor) cannotWrite(err error) {
	if errors.Is(err, syscall.EPIPE) { // the reader has seen enough, as head does
		s.end(Result{Status: 128 + int(syscall.SIGPIPE)})
	} else {
		s.end(Result{Status: statusFailed, Message: "cannot write the job's output: " + err.Error()})
	}
}
