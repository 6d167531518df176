package rte

import (
	"errors"
	"fmt"
	"runtime/debug"
	"syscall"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/params"
)

// An Outcome is how a rank ended.
type Outcome struct {
	Err     error // It is nil if the rank succeeded.
	Failure bootstrap.Failure
	Text    string // The user has yet to be told this. It is empty if the launcher tells them.
}

// ErrGoexit is the failure of a rank whose goroutine neither returned nor panicked.
var ErrGoexit = errors.New("its goroutine exited without returning")

// PanicError turns the result of recover into a rank's failure, which has the stack. It returns nil for nil.
func PanicError(recovered any) error {
	if recovered == nil {
		return nil
	}
	return &panicError{fmt.Sprint(recovered), debug.Stack()}
}

type panicError struct {
	value string
	stack []byte
}

func (p *panicError) Error() string { return "panic: " + p.value }

type abortError struct {
	status int
	reason string
}

func (a *abortError) Error() string {
	return fmt.Sprintf("aborted with status %d: %s", a.status, a.reason)
}

// A moduleError is a module's failure in the background, such as the death of a plugin.
type moduleError struct{ error }

func (e moduleError) Unwrap() error { return e.error }

// A JobError is a failure of the job as a whole, for which no rank is to blame.
type JobError struct {
	Status  int
	Message string
	Err     error // It is for errors.Is, and may be nil.
}

func (e *JobError) Error() string { return e.Message }
func (e *JobError) Unwrap() error { return e.Err }

// classify describes a failure for the launcher, which chooses the rank to blame and the exit status.
func classify(err error) bootstrap.Failure {
	f := bootstrap.Failure{Status: 1, Message: fault.Message(err)}
	if p, ok := errors.AsType[*panicError](err); ok {
		f.Status, f.Detail, f.Crash = 2, string(p.stack), true // Go itself exits with 2 after a panic.
	}
	if _, ok := errors.AsType[moduleError](err); ok {
		f.Crash = true
	}
	if a, ok := errors.AsType[*abortError](err); ok {
		f.Status = a.status
	}
	f.JobWide = fault.KindOf(err) >= fault.Damage // The ranks have agreed on it.
	if _, ok := errors.AsType[*params.Error](err); ok {
		f.Status, f.JobWide = 2, true
	}
	if e, ok := errors.AsType[*JobError](err); ok {
		f.Status, f.JobWide = e.Status, true
	}
	// A rank that has run out of descriptors loses its peers by its own fault.
	f.Consequence = lostPeer(err) && !errors.Is(err, syscall.EMFILE)
	return f
}

// ExitStatus returns the status with which a rank exits after that failure.
func ExitStatus(failure error) int { return classify(failure).Status }

// lostPeer reports whether err comes of losing another rank, on a btl or on the oob.
func lostPeer(err error) bool {
	_, onBTL := errors.AsType[*p2p.PeerError](err)
	_, onOOB := errors.AsType[*oobtree.LostError](err)
	return onBTL || onOOB
}

// reportFailure tells the launcher of the rank's failure, and works out what the user has yet to be told.
func (r *Rank) reportFailure(err error) Outcome {
	if err == nil {
		return Outcome{}
	}
	set := r.Settings().Params
	f := classify(err)
	err, f.Message, f.Detail = set.MaskError(err), set.Mask(f.Message), set.Mask(f.Detail)
	o := Outcome{Err: err, Failure: f, Text: "mca: " + f.Message + "\n" + f.Detail}
	lifeline, watched := r.boot.(bootstrap.Lifeline)
	if watched {
		select {
		case <-lifeline.Ended(): // The launcher has told the user why.
			o.Text = ""
			return o
		default:
		}
	}
	if !r.joined {
		return o
	}
	if !f.JobWide {
		o.Text = fmt.Sprintf("mca: rank %d failed: %s\n%s", r.ID.Rank, f.Message, f.Detail)
	}
	if watched {
		o.Text = ""
	} else if r.OwnProcess() && r.ID.Size > 1 {
		// Another launcher may kill this rank as soon as anybody can tell that it has failed.
		fmt.Fprint(r.Config.Stderr, o.Text)
		o.Text = ""
	}
	if err := r.boot.Abort(f); err != nil {
		r.Settings().Log.Debug("could not report the failure", "error", err)
	}
	return o
}

// Abort ends the job with a status. It does not return.
func (r *Rank) Abort(status int, reason string) { r.exit(&abortError{status, reason}) }

// Halt is Abort for a reason that is not this rank's fault.
func (r *Rank) Halt(cause *JobError) { r.exit(cause) }

// Fail is Abort for an error, which is reported as if the program had returned it.
func (r *Rank) Fail(err error) { r.exit(r.rootCause(err)) }

func (r *Rank) exit(cause error) {
	outcome := r.reportFailure(cause)
	fmt.Fprint(r.Config.Stderr, outcome.Text)
	r.closeTrace(cause)
	r.Config.Exit(outcome.Failure.Status)
}
