// Package mpi is the API for parallel programs: MPI's semantics in Go's idiom.
// It is not a binding of the C standard.
//
// A program hands a function to [Main], and imports
// github.com/mca/mca/components for its side effects. Under mca run it is
// one rank of many, and by itself a job of one rank. A library, or a program
// that owns its main function, calls [Open] instead.
//
// # Messages
//
// Calls on slices take any element type that has no pointers in it. Messages
// from one sender on one communicator match in the order sent, wildcards
// included. Point-to-point calls are safe from any goroutine. One goroutine at a
// time calls a communicator's collectives, and any number of non-blocking ones
// may be under way.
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

	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/instance"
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
	_, outcome := runAsRank(context.Background(), run, opts)
	fmt.Fprint(os.Stderr, outcome.Text)
	os.Exit(outcome.Failure.Status)
}

// Run is Main for a process that has more to do afterwards. It returns when the
// programs of all ranks have, or when this one has failed. A panic in run
// becomes an error, and a job that stops after a snapshot gives ErrStopped. A
// process that mca run started can call it once. The checkpoint signals are
// caught only until it returns.
func Run(ctx context.Context, run func(ctx context.Context, world *Comm) error, opts ...Option) error {
	i, outcome := runAsRank(ctx, run, opts)
	if i != nil {
		i.Control.ReleaseSignals()
	}
	return outcome.Err
}

func configure(opts []Option) (setup config.Config) {
	for _, opt := range opts {
		opt(&setup)
	}
	return setup
}

// runAsRank opens a rank, runs the program on it, and closes it however the program ends.
// The instance is nil if the rank could not be opened.
func runAsRank(
	ctx context.Context, run func(ctx context.Context, world *Comm) error, opts []Option,
) (i *instance.Instance, outcome rte.Outcome) {
	i, outcome = instance.Open(ctx, configure(opts))
	if i == nil {
		return nil, outcome
	}
	failure := rte.ErrGoexit
	defer func() { outcome = i.Close(cmp.Or(rte.PanicError(recover()), failure)) }()
	var returned error
	if ctx = i.Rank.Context(); i.AlreadyFinished() == "" {
		returned = run(ctx, newWorld(i))
	}
	failure = i.Finish(ctx, returned)
	return i, outcome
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
