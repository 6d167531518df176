package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/mca/mca/framework/internal/checkpointer/participant"
	"github.com/mca/mca/framework/internal/instance"
	"github.com/mca/mca/framework/internal/rte"
)

// A Runtime is one rank of a job, for a library or for a program that owns its main function.
type Runtime struct {
	instance *instance.Instance
	world    *Comm

	mu       sync.Mutex
	finished bool  // Finish has been called.
	failure  error // It is what came of that.
	closed   bool
}

var (
	errSecondOpen = errors.New("this process has already joined its job; open one Runtime and share it")
	errUnfinished = errors.New("it closed its mpi.Runtime without calling Finish")
)

// Open makes this process a rank of a job, as Main does. The caller must Close the Runtime, and call Finish before
// that if all went well. ctx bounds only the opening. A process that a launcher started can call Open once.
//
// If the job was to be resumed and had already finished, Open returns an error whose ExitStatus is 0.
func Open(ctx context.Context, opts ...Option) (*Runtime, error) {
	setup := configure(opts)
	if setup.Bootstrap == nil && rte.Launched() {
		return nil, wrap("Open", errSecondOpen)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, abandon)
	i, outcome := instance.Open(life, setup)
	switch abandoned := !stop(); {
	case i == nil && abandoned && errors.Is(outcome.Err, context.Canceled):
		return nil, ctx.Err()
	case i == nil:
		return nil, wrap("Open", outcome.Err)
	case abandoned:
		return nil, wrap("Open", closeInstance(i, ctx.Err()).Err)
	}
	if notice := i.AlreadyFinished(); notice != "" {
		err := closeInstance(i, i.Finish(ctx, nil)).Err
		return nil, wrap("Open", cmp.Or[error](err, &rte.JobError{Status: 0, Message: notice}))
	}
	return &Runtime{instance: i, world: newWorld(i)}, nil
}

// closeInstance closes a rank whose process goes on, and so wants its signals back.
func closeInstance(i *instance.Instance, failure error) rte.Outcome {
	defer i.Control.ReleaseSignals()
	return i.Close(failure)
}

// World returns the communicator of all the job's ranks.
func (r *Runtime) World() *Comm { return r.world }

// Context returns a context that ends when the job does. It has the values of the one given to Open.
func (r *Runtime) Context() context.Context { return r.instance.Rank.Context() }

// Finish says that this rank's work is done, and returns when all ranks have said so. Only that marks the job as
// finished in its checkpoint directory. A job that has stopped after a snapshot gives ErrStopped.
func (r *Runtime) Finish(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.finished {
		ctx, cancel := context.WithCancelCause(ctx) // The caller's context may outlast the job.
		defer cancel(nil)
		defer context.AfterFunc(r.Context(), func() { cancel(context.Cause(r.Context())) })()
		r.finished, r.failure = true, r.instance.Finish(ctx, nil)
	}
	if r.failure == nil && r.instance.Control.Stopped() {
		return ErrStopped
	}
	return wrap("Finish", r.failure)
}

// Close frees all that the rank holds. Without Finish the rank has failed, which ends the job and is Close's error,
// unless a safe point has returned ErrStopped. Closing again does nothing.
//
// If Close itself is deferred, it reports a panic as a crash, from which mca run can recover. The panic then goes on.
func (r *Runtime) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	if !r.finished {
		if p := recover(); p != nil {
			r.finished, r.closed, r.failure = true, true, rte.PanicError(p)
			closeInstance(r.instance, r.failure)
			panic(p)
		}
	}
	i := r.instance
	if !r.finished {
		// A rank that gives up because it has lost another must not take the blame for that.
		returned := cmp.Or(i.Rank.Engine.Err(), errUnfinished)
		if i.Control.Stopped() {
			returned = nil
		}
		err = i.Finish(r.Context(), returned)
		r.finished, r.failure = true, err
	}
	r.closed = true
	if outcome := closeInstance(i, r.failure); r.failure == nil {
		fmt.Fprint(i.Rank.Config.Stderr, outcome.Text) // After a stop it says how to go on.
	}
	return wrap("Close", err)
}

// ExitStatus returns the status with which Main would exit after that error: 0 for nil, 75 for ErrStopped,
// 2 for a bad parameter, and 1 for most others.
func ExitStatus(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, ErrStopped):
		return participant.StatusStopped
	}
	return rte.ExitStatus(err)
}
