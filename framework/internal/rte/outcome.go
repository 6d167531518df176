package rte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/params"
)

// An Outcome is how a rank ended.
type Outcome struct {
	Err     error // nil if it succeeded
	Failure bootstrap.Failure
	// Text is what the user has yet to be told. It is empty if the launcher tells them.
	Text string
}

type panicError struct {
	value string
	stack []byte
}

func newPanic(value any) error { return &panicError{fmt.Sprint(value), debug.Stack()} }

func (p *panicError) Error() string { return "panic: " + p.value }

type abortError struct {
	status int
	reason string
}

func (a *abortError) Error() string {
	return fmt.Sprintf("aborted with status %d: %s", a.status, a.reason)
}

// A breakdown is a module's failure in the background, such as the death of a plugin.
type breakdown struct{ error }

func (b breakdown) Unwrap() error { return b.error }

// A JobError is a failure that is no one rank's.
type JobError struct {
	Status  int
	Message string
	Err     error // It is for errors.Is, and may be nil.
}

func (e *JobError) Error() string { return e.Message }
func (e *JobError) Unwrap() error { return e.Err }

func classify(err error) bootstrap.Failure {
	f := bootstrap.Failure{Status: 1, Message: err.Error()}
	if p, ok := errors.AsType[*panicError](err); ok {
		f.Status, f.Detail, f.Crash = 2, string(p.stack), true // as Go itself exits
	}
	if _, ok := errors.AsType[breakdown](err); ok {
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
	_, peer := errors.AsType[*p2p.PeerError](err)
	_, lost := errors.AsType[*oobtree.LostError](err)
	f.Consequence = (peer || lost) && !errors.Is(err, syscall.EMFILE)                                  // which is this rank's own trouble
	if strings.Contains(f.Message, syscall.EMFILE.Error()) && !strings.Contains(f.Message, "ulimit") { // perhaps in another rank's words
		f.Message += "; raise the limit with ulimit -n"
	}
	return f
}

func (r *Rank) report(err error) Outcome {
	if err == nil {
		return Outcome{}
	}
	f := classify(err)
	o := Outcome{Err: err, Failure: f, Text: "mca: " + f.Message + "\n" + f.Detail}
	lifeline, watched := r.boot.(bootstrap.Lifeline)
	if watched {
		select {
		case <-lifeline.Ended(): // the launcher has told the user why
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
	} else if r.Config.Bootstrap == nil && r.ID.Size > 1 {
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

func (r *Rank) exit(cause error) {
	outcome := r.report(cause)
	fmt.Fprint(r.Config.Stderr, outcome.Text)
	r.Config.Exit(outcome.Failure.Status)
}

// lastWords is how long a program has to return once its rank has been ended.
const lastWords = 500 * time.Millisecond

// watch ends the rank when the launcher ends the job, or a module breaks.
func (r *Rank) watch() {
	var ended <-chan struct{}
	if lifeline, ok := r.boot.(bootstrap.Lifeline); ok {
		ended = lifeline.Ended()
	}
	cause := errors.New("the launcher ended the job")
	select {
	case <-ended:
	case <-r.broken.Done():
		cause = context.Cause(r.broken)
	case <-r.watching:
		return
	}
	r.end(cause)
	r.lose(cause)
	r.Engine.Fail(cause)
	select {
	case <-time.After(lastWords):
		if r.OwnProcess() {
			r.exit(cause)
		}
	case <-r.watching:
	}
}

// rootCause returns the module's breakdown behind a failure, if there is one.
// A connection that a plugin relayed closes a moment before its end is known.
func (r *Rank) rootCause(failure error) error {
	if failure == nil {
		return nil
	}
	if classify(failure).Consequence {
		select {
		case <-r.broken.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	return cmp.Or(context.Cause(r.broken), failure)
}
