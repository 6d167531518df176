// Package mpi is the API for parallel programs: MPI's semantics in Go's idiom.
// It is not a binding of the C standard.
//
// A program hands a function to [Main], and imports
// github.com/mca/mca/components for its side effects. Under mca run it is
// one rank of many, and by itself a job of one rank.
//
// # Messages
//
// Calls on slices take any element type that has no pointers in it. Messages
// from one sender on one communicator match in the order sent, wildcards
// included. Point-to-point calls are safe from any goroutine. A communicator
// does one collective at a time.
//
// # Buffers and contexts
//
// When a call or Wait returns, the runtime has let go of the buffer. Matching is
// the point of no return: the context's error means that nothing was delivered
// or consumed, and a matched transfer finishes or fails with a [PeerError].
// Taking back a send may wait for the peer's runtime. A cancelled collective
// breaks its communicator.
package mpi

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/mca/mca/framework/internal/checkpointer"
	"github.com/mca/mca/framework/internal/checkpointer/participant"
	"github.com/mca/mca/framework/internal/checkpointer/restart"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rte"
	"github.com/mca/mca/params"
)

// ErrTruncated marks a message that was longer than the buffer that received
// it. The buffer holds its beginning, and the job can go on.
var ErrTruncated = p2p.ErrTruncated

// A PeerError, returned as *PeerError, says that a call failed because of
// another rank. Its fields are Rank, in the world communicator, and Err.
type PeerError = p2p.PeerError

// An Option sets up a rank.
type Option func(*config.Config)

// Param sets a parameter. The user's command line, environment and parameter
// files given to mca run overrule it.
func Param(name, value string) Option {
	return func(c *config.Config) {
		c.Settings = append(c.Settings, params.Setting{
			Name: name, Value: value, Source: params.Source{Kind: params.FromProgram},
		})
	}
}

// Main runs the program as one rank of a job, and exits. An error or a panic on
// one rank ends the job.
func Main(run func(ctx context.Context, world *Comm) error, opts ...Option) {
	p := program{run: run}
	outcome := p.runAsRank(context.Background(), opts)
	fmt.Fprint(os.Stderr, outcome.Text)
	os.Exit(outcome.Failure.Status)
}

// Run is Main for a process that has more to do afterwards. It returns when the
// programs of all ranks have, or when this one has failed. A panic in run
// becomes an error, and a job that stops after a snapshot gives ErrStopped. A
// process that mca run started can call it once. The checkpoint signals are
// caught only until it returns.
func Run(ctx context.Context, run func(ctx context.Context, world *Comm) error, opts ...Option) error {
	p := program{run: run}
	outcome := p.runAsRank(ctx, opts)
	if p.control != nil {
		p.control.ReleaseSignals()
	}
	return outcome.Err
}

// A program is the function given to Main or Run, and what became of it on this rank.
type program struct {
	run     func(ctx context.Context, world *Comm) error
	control *checkpointer.Checkpointer // It is nil if the rank failed before it had one.
	stopped bool                       // The job has stopped after a snapshot.
	notice  string                     // The user is told this if nothing fails.
}

// runAsRank opens a rank, runs the program on it, and closes it however the program ends.
func (p *program) runAsRank(ctx context.Context, opts []Option) (outcome rte.Outcome) {
	setup := config.Config{StoreSettings: jobctl.StoreSettings, Inherit: restart.Inherit}
	for _, opt := range opts {
		opt(&setup)
	}
	r, outcome := rte.Open(ctx, setup)
	if r == nil {
		return outcome
	}
	err := rte.ErrGoexit
	defer func() {
		outcome = r.Close(cmp.Or(rte.PanicError(recover()), err))
		if outcome.Err == nil && p.notice != "" {
			outcome.Text = "mca: " + p.notice + "\n"
		}
		if outcome.Err == nil && p.stopped {
			outcome.Err, outcome.Failure.Status = ErrStopped, participant.StatusStopped
		}
	}()
	err = p.runWithCheckpointer(r.Context(), r)
	return outcome
}

// runWithCheckpointer runs the program. Unless that fails, it waits for the programs of all ranks to return.
func (p *program) runWithCheckpointer(ctx context.Context, r *rte.Rank) (err error) {
	world := newWorld(r)
	if world.control, err = checkpointer.Start(ctx, r, world.core.States); err != nil {
		return err
	}
	c := world.control
	p.control = c
	defer c.Close()
	if c.Restorer.AlreadyFinished() {
		p.notice = "the job in " + c.Dir() + " had finished, so there is nothing to resume"
	} else {
		err = p.run(ctx, world)
	}
	p.stopped = c.Stopped()
	if p.stopped {
		p.notice = c.StoppedMessage()
	}
	err = c.Finish(ctx, err)
	if r.ID.Rank > 0 || c.Moving() {
		p.notice = ""
	}
	return err
}

// Abort ends the whole job at once, with an exit status from 0 to 255 and a
// reason for the user. It does not return, and deferred calls do not run.
// Returning an error is the usual way to fail.
func Abort(c *Comm, status int, reason string) {
	if status < 0 || status > 255 {
		status = 1
	}
	c.core.Runtime().Abort(status, reason)
}
