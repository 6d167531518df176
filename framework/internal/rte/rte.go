// Package rte owns the life of one rank: reading its parameters, bringing its
// layers up and down, and reporting how it ended.
package rte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/store"
)

// A Rank is the state of one member of a job. Nothing is global, so a process can hold many.
type Rank struct {
	Config    config.Config
	ID        bootstrap.Identity
	Engine    *p2p.Engine
	Memory    *memory.Space
	Messenger *oobtree.Messenger
	Store     snapshot.Store // nil without checkpoint_dir
	// Lifetime ends when the job does, or this rank has lost a neighbour. It outlasts the
	// context given to Run, which a signal that asks for a snapshot may end.
	Lifetime context.Context
	lose     context.CancelCauseFunc

	params    atomic.Pointer[resolvedParams]
	epoch     atomic.Int64 // restarts in this process
	reopening atomic.Bool
	oobFence  oobtree.Fence // It is set by each reopening.
	handoff   launch.Handoff
	stack     *checkpoint.Stack
	end       context.CancelCauseFunc // of the program's context
	broken    context.Context         // ends when a module breaks in the background
	breakDown context.CancelCauseFunc
	watching  chan struct{} // closed to stop watching the lifeline

	joined      bool
	boot        bootstrap.Module
	boots       *framework.Selection[bootstrap.Module]
	subscribers *framework.Selection[memory.SubscriberModule]
	stores      *framework.Selection[store.Module]
	oobs        *framework.Selection[oob.Module]
	memories    *framework.Selection[memory.Module]
	btls        *framework.Selection[btl.Module]
	directory   directory
	colls       *framework.Selection[coll.Module]
	unbindColl  func()
}

// Run brings up a rank, runs the program on it, and takes it down. A program
// that succeeds must return only once no other rank needs this one.
func Run(ctx context.Context, c config.Config, program func(context.Context, *Rank) error) (outcome Outcome) {
	c.Registry = cmp.Or(c.Registry, framework.Default)
	if c.Stderr == nil {
		c.Stderr = os.Stderr
	}
	if c.Exit == nil {
		c.Exit = os.Exit
	}
	r := &Rank{Config: c, watching: make(chan struct{})}
	ctx, r.end = context.WithCancelCause(ctx)
	defer r.end(nil)
	r.broken, r.breakDown = context.WithCancelCause(context.Background())
	r.Lifetime, r.lose = context.WithCancelCause(context.WithoutCancel(ctx))
	defer r.lose(nil)

	err := errors.New("its goroutine exited without returning")
	defer func() {
		if value := recover(); value != nil {
			err = newPanic(value)
		}
		outcome = r.stop(ctx, err)
	}()
	err = r.live(ctx, program)
	return outcome
}

func (r *Rank) live(ctx context.Context, program func(context.Context, *Rank) error) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	return program(ctx, r)
}

func (r *Rank) start(ctx context.Context) error {
	// A rank with bad parameters still joins, with the default ones, so that
	// the launcher can report the mistake once for the whole job.
	t, handoff, mistake := r.Config.Read(ctx)
	r.handoff = handoff
	r.use(t)
	if err := cmp.Or(mistake, r.join(ctx)); err != nil {
		return err
	}
	r.use(t) // now that the rank has a number
	var err error
	if r.Engine, err = p2p.New(r.ID, r.Settings().Log); err != nil {
		return err
	}
	r.Messenger = oobtree.New(func(lost *oobtree.LostError) {
		if !r.reopening.Load() { // when the ranks agree on failures by other means
			err := &p2p.PeerError{Rank: lost.Peer, Err: lost.Err}
			r.Engine.Fail(err)
			r.lose(err)
		}
	})
	r.serveDirectory()
	go r.watch()
	r.stack = checkpoint.NewStack(r.Settings().Logger("checkpoint"), r.layers()...)
	return r.stack.Enter(ctx, checkpoint.Restart)
}

// Identity is ID in the present epoch.
func (r *Rank) Identity() bootstrap.Identity {
	id := r.ID
	id.Epoch += int(r.epoch.Load())
	return id
}

// OwnProcess reports whether the rank has its process to itself, as it has outside tests.
func (r *Rank) OwnProcess() bool { return r.Config.Bootstrap == nil }

// Followed reports whether a launcher follows the job's progress.
func (r *Rank) Followed() bool {
	_, ok := r.boot.(bootstrap.Reporter)
	return ok
}

// EndSignal returns the signal that such a launcher has passed on to end the job, or 0.
func (r *Rank) EndSignal() syscall.Signal {
	if !r.Followed() {
		return 0
	}
	number, err := r.boot.Get(r.Lifetime, 0, launch.SignalKey)
	if err != nil || len(number) != 1 {
		return 0
	}
	return syscall.Signal(number[0])
}

// Report passes news to such a launcher.
func (r *Rank) Report(news []byte) error {
	if reporter, ok := r.boot.(bootstrap.Reporter); ok {
		return reporter.Report(news)
	}
	return nil
}

func (r *Rank) join(ctx context.Context) (err error) {
	if r.boot = r.Config.Bootstrap; r.boot != nil {
		r.boots = &framework.Selection[bootstrap.Module]{Modules: []framework.Selected[bootstrap.Module]{{Name: "given", Module: r.boot}}}
	} else {
		if r.boots, err = bootstrap.Framework.Select(ctx, r.registry(), r.Settings()); err != nil {
			return err
		}
		r.boot = r.boots.Modules[0].Module
	}
	if r.ID, err = r.boot.Join(ctx); err == nil {
		err = checkIdentity(r.ID)
	}
	r.joined = err == nil
	return err
}

// checkIdentity guards against a bootstrap's mistake, since much is sized and indexed by these.
func checkIdentity(id bootstrap.Identity) error {
	_, listed := id.LocalIndex(id.Rank)
	if id.Size > bootstrap.MaxRanks || !listed || !slices.IsSorted(id.Local) || id.Local[0] < 0 || id.Local[len(id.Local)-1] >= id.Size {
		return fmt.Errorf("the bootstrap makes this rank %d of %d, with ranks %v on its host; a job has up to %d ranks, and that list must ascend and include this one",
			id.Rank, id.Size, id.Local[:min(len(id.Local), 16)], bootstrap.MaxRanks)
	}
	return nil
}

// stop reports a failure, if there was one, and closes everything.
func (r *Rank) stop(ctx context.Context, failure error) Outcome {
	close(r.watching)
	failure = r.rootCause(failure)
	outcome := r.report(failure)
	var errs []error
	if r.stack != nil {
		if failure != nil {
			r.Messenger.Close() // with no goodbye, so that the neighbours know
		}
		r.Engine.Fail(errors.New("the job has ended"))
		errs = append(errs, r.stack.Enter(context.WithoutCancel(ctx), checkpoint.Terminate), r.Engine.Close())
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

// World returns all ranks as a group on the oob.
func (r *Rank) World(tag string) *oobtree.Group {
	return r.Messenger.World(tag, r.ID)
}
