package blame

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// A Result says how a run or a job ended.
type Result struct {
	Status      int
	Message     string // It is for the user, and is empty if there is nothing to say.
	Detail      string // It is shown before Message.
	Interrupted bool   // A signal ended the job.
	Crash       bool   // Nobody chose this end, so another run may get further.
	Joined      bool   // Some rank is an mca program, and so has checked the parameters.
}

// These exit statuses are the launcher's own.
const (
	StatusFailed  = 1
	StatusUsage   = 2
	StatusStopped = 75
	StatusTimeout = 124
)

// StoppedEarly is the result of a job that was asked to stop with a snapshot before its ranks could take one.
// The advice says how to go on.
func StoppedEarly(sig syscall.Signal, advice string) Result {
	return Result{
		Status:  StatusStopped,
		Message: "stopped by " + unix.SignalName(sig) + " before there was anything new to save; " + advice,
	}
}

// InterruptedBy is the result of a job that a signal to the launcher has ended.
func InterruptedBy(sig syscall.Signal) Result {
	return Result{Status: 128 + int(sig), Message: "the job was stopped by " + unix.SignalName(sig), Interrupted: true}
}
