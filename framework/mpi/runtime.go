package mpi

import (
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
	if !stop() {
		if i != nil {
			i.Close(ctx.Err())
			i.Control.ReleaseSignals()
		}
		return nil, ctx.Err()
	}
	if i == nil {
		return nil, wrap("Open", outcome.Err)
	}
	r := &Runtime{instance: i, world: newWorld(i)}
	if notice := i.AlreadyFinished(); notice != "" {
		err := i.Close(i.Finish(ctx, nil)).Err
		i.Control.ReleaseSignals()
		if err == nil {
			err = &rte.JobError{Status: 0, Message: notice}
		}
		return nil, wrap("Open", err)
	}
	return r, nil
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
		r.finished, r.failure = true, r.instance.Finish(ctx, nil)
	}
	if r.failure == nil && r.instance.Control.Stopped() {
		return ErrStopped
	}
	return wrap("Finish", r.failure)
}

// Close frees all that the rank holds. Without Finish the rank has failed, which ends the job and is Close's error,
// unless a safe point has returned ErrStopped. Closing again does nothing.
func (r *Runtime) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	i := r.instance
	if !r.finished {
		returned := errUnfinished
		if i.Control.Stopped() {
			returned = nil
		}
		err = i.Finish(r.Context(), returned)
		r.finished, r.failure = true, err
	}
	r.closed = true
	outcome := i.Close(r.failure)
	i.Control.ReleaseSignals()
	if r.failure == nil {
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
