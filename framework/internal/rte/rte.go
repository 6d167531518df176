// Package rte is the run-time environment of one rank. It owns the rank's life: joining the job, opening and
// closing its layers, and reporting how it ended.
//
// [Open] and [Rank.Close] begin and end that life. The file layers.go lists the layers and gives the order in which
// they open and close, reopen.go restarts them while the program runs, and image.go has the process saved meanwhile.
package rte

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/memory"
)

// A Rank is the state of one member of a job. Nothing is global, so a process can hold many.
type Rank struct {
	Config    config.Config
	ID        bootstrap.Identity
	Engine    *p2p.Engine
	Memory    *memory.Space
	Messenger *oobtree.Messenger
	Store     snapshot.Store // It is nil without checkpoint_dir.

	// Lifetime ends when the job does, or when this rank has lost a neighbour. It outlasts Context, which
	// a signal that asks for a snapshot may end.
	Lifetime    context.Context
	endLifetime context.CancelCauseFunc
	program     context.Context
	endProgram  context.CancelCauseFunc
	broken      context.Context // It ends when a module fails in the background.
	markBroken  context.CancelCauseFunc
	closing     chan struct{} // Close closes it.

	params  atomic.Pointer[resolvedParams]
	handoff launch.Handoff
	boot    bootstrap.Module
	joined  bool

	stack *checkpoint.Stack
	modules
	tracing
	modex      modex
	unbindColl func() // OnCollClose sets it.

	epoch     atomic.Int64 // It counts the restarts of the layers in this process.
	reopening atomic.Bool
	oobFence  oobtree.Fence // It is nil at the first start, and each restart sets it.

	images   bool
	frozen   bool        // The layers are changing state under a program that may be in any call.
	saving   bool        // They are closing for the process to be saved.
	restored atomic.Bool // The process has been restored from an image.
}

// Open joins the job and opens the rank's layers. The caller must Close the rank.
// If Open fails, it closes what it had opened, and returns a nil Rank and the outcome.
func Open(ctx context.Context, c config.Config) (opened *Rank, outcome Outcome) {
	c.Registry = cmp.Or(c.Registry, framework.Default)
	if c.Stderr == nil {
		c.Stderr = os.Stderr
	}
	if c.Exit == nil {
		c.Exit = os.Exit
	}
	r := &Rank{Config: c, closing: make(chan struct{})}
	r.colls.Store(&[]*CollVersion{{rank: r}})
	r.program, r.endProgram = context.WithCancelCause(ctx)
	r.Lifetime, r.endLifetime = context.WithCancelCause(context.WithoutCancel(ctx))
	r.broken, r.markBroken = context.WithCancelCause(context.Background())

	err := ErrGoexit
	defer func() {
		if err = cmp.Or(PanicError(recover()), err); err != nil {
			opened, outcome = nil, r.Close(err)
		}
	}()
	err = r.start(r.program)
	return r, outcome
}

func (r *Rank) start(ctx context.Context) (err error) {
	var findErr error
	if r.Config.Bootstrap == nil {
		findErr = launch.FindJob()
	}
	resolved, handoff, paramsErr := r.Config.Read(ctx)
	r.handoff = handoff
	r.useParams(resolved)
	if findErr != nil {
		return findErr
	}
	// A rank with bad parameters still joins, with the default ones, so that the launcher can report the mistake
	// once for the whole job.
	joinErr := r.join(ctx)
	if err := cmp.Or(paramsErr, joinErr); err != nil {
		return err
	}
	if resolved, err = r.inherit(ctx, resolved); err != nil {
		return err
	}
	r.useParams(resolved) // The logger can now name the rank.
	if err := cmp.Or(r.checkCRS(ctx), r.fetchPrograms(ctx)); err != nil {
		return err
	}
	if r.Engine, err = p2p.New(r.ID, r.Settings().Log); err != nil {
		return err
	}
	r.Messenger = oobtree.New(r.neighbourLost)
	r.modex.serve(r.Messenger)
	go r.watch()
	r.stack = checkpoint.NewStack(r.Settings().Logger("checkpoint"), r.layers()...)
	return r.stack.Enter(ctx, checkpoint.Restart)
}

// Close reports the failure of the rank's program, if it is not nil, and closes everything.
// After a program that has succeeded, it must be called only once no other rank needs this one.
func (r *Rank) Close(failure error) Outcome {
	defer r.endProgram(nil)
	defer r.endLifetime(nil)
	close(r.closing)
	r.feed.End(failure) // The search for the cause takes time, which is not the program's.
	failure = r.rootCause(failure)
	outcome := r.reportFailure(failure)
	var errs []error
	_ = r.feed.Wait() // A module's error has already failed the rank, if nothing else did.
	if r.stack != nil {
		if failure != nil {
			r.Messenger.Close() // It says no goodbye, so the neighbours learn of the failure.
		}
		r.Engine.Fail(errors.New("the job has ended"))
		errs = append(errs, r.stack.Enter(context.WithoutCancel(r.program), checkpoint.Terminate), r.Engine.Close())
		r.Messenger.Close()
	}
	if r.boots != nil {
		errs = append(errs, r.boots.Close())
	}
	if err := errors.Join(errs...); err != nil {
		r.Settings().Log.Warn("could not close cleanly", "error", err)
	}
	return outcome
}

// Context returns the context for the rank's program. It ends with the one given to Open, or when the job ends.
func (r *Rank) Context() context.Context { return r.program }

// Identity returns ID with the present epoch.
func (r *Rank) Identity() bootstrap.Identity {
	id := r.ID
	id.Epoch += int(r.epoch.Load())
	return id
}

// OwnProcess reports whether the rank has its process to itself, as it has outside tests.
func (r *Rank) OwnProcess() bool { return r.Config.Bootstrap == nil }

// World returns all ranks as a group on the oob.
func (r *Rank) World(tag string) *oobtree.Group { return r.Messenger.World(tag, r.ID) }
