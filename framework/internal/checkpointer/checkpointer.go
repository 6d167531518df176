// Package checkpointer gives a rank its part in checkpoints, and rank 0 the job's
// coordinator. It is the I/O around package cut's protocol.
//
//	start.go        what the run does with the checkpoint directory
//	protect.go      Protect checks the variables
//	restore.go      and fills them from a snapshot
//	safepoint.go    the program's goroutine parks
//	placement.go    and is warned if a restart does not resume where it parked
//	orders.go       the control goroutine carries out the coordinator's orders
//	coordinator.go  rank 0 runs attempts
//	clocks.go       and says when they are due
//	timeout.go      and when one has taken too long
//	storing.go      and calls the store, off its own goroutine
//	desk.go         rank 0 takes requests from tools
//	news.go         rank 0 tells the launcher and the event log
//	status.go       every rank shows tools what it is doing
//	signals.go      signals become requests
//	finish.go       how a run ends: finished, stopped or cut short
package checkpointer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rte"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// The errors of safe points.
var (
	ErrStopped    = errors.New("the job has stopped after a snapshot")
	ErrNoSnapshot = errors.New("no snapshot was taken")
)

// StatusStopped is the exit status that asks to be restarted: EX_TEMPFAIL.
const StatusStopped = 75

const (
	orderTag  = "cut.order"
	reportTag = "cut.report"
	signalTag = "cut.signal"
	stopTag   = "cut.stop"
)

// An order is cut's, with what carrying it out takes.
type order struct {
	protocol.Order
	Place    snapshot.Place
	KeepData bool // End: the attempt failed, but a manifest may yet name its data.
	Settings []params.Setting
}

type report struct {
	protocol.Report
	Share *snapshot.Share // Written
}

// A Communicator is what a checkpoint must know of one.
type Communicator struct {
	Context     uint64
	Size        int
	World       func(rank int) int
	Collectives uint64
	Closed      bool
	// InCollective says that a goroutine is in one. Collectives and Awaits are then unset.
	InCollective bool
	// Awaits reports whether a collective's message belongs to a call that the rank has yet to make.
	Awaits func(tag int32) bool
}

// Control is one rank's part in checkpoints.
type Control struct {
	// word counts safe points in its upper bits. Its lowest sends them down the slow path.
	word   atomic.Uint64
	engine *p2p.Engine

	rt      *rte.Rank
	comms   func() []Communicator // the open ones, and those made before Protect; in the order of their making
	ctx     context.Context       // ends when the rank closes or fails
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	orders  chan order
	done    chan struct{} // closed when the control goroutine has let go of the program's memory

	signals    signalState
	discarding sync.WaitGroup // It counts removals of failed attempts' data.

	plan  plan
	coord *coordinator // on rank 0

	mu sync.Mutex
	parking
	protection
}

// Start gives a rank its Control. All ranks call it.
func Start(ctx context.Context, rt *rte.Rank, comms func() []Communicator) (*Control, error) {
	c := &Control{rt: rt, engine: rt.Engine, comms: comms, orders: make(chan order, 64), done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancelCause(rt.Lifetime)
	c.changed, c.signals.snapshot = make(chan struct{}, 1), make(chan struct{}, 1)
	c.workers.Go(c.obey)
	handle(c, orderTag, func(_ int, o order) {
		select {
		case c.orders <- o:
		case <-c.ctx.Done():
		}
	})
	c.serveLooks()
	c.mu.Lock()
	c.flag()
	c.mu.Unlock()
	err := c.watchSignals()
	c.workers.Go(func() { c.follow(ctx) })
	if err == nil {
		err = c.begin(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// follow ends the Control with the program's context, unless a signal has ended that.
// Then there may still be a snapshot to take, and the ranks must agree on how the run ended.
func (c *Control) follow(program context.Context) {
	select {
	case <-program.Done():
		if c.endSignal() == 0 {
			c.cancel(context.Cause(program))
		}
	case <-c.ctx.Done():
	}
}

func (c *Control) params() *params.Set { return c.rt.Settings().Params }
func (c *Control) log() hclog.Logger   { return c.rt.Settings().Logger("checkpoint") }

// Dir returns the checkpoint directory, or "".
func (c *Control) Dir() string { return store.Dir.Get(c.params()) }

func send[T any](c *Control, dest int, tag string, v T) error {
	data, err := codec.Encode(&v)
	if err != nil {
		return err
	}
	return c.rt.Messenger.Send(dest, tag, data)
}

func handle[T any](c *Control, tag string, handler func(origin int, v T)) {
	c.rt.Messenger.Handle(tag, func(m oobtree.Message) {
		if v, err := codec.Decode[T](m.Data); err != nil {
			c.log().Warn("ignored a malformed message", "tag", tag, "error", err)
		} else {
			handler(m.Origin, v)
		}
	})
}

func (c *Control) report(r protocol.Report, share *snapshot.Share) {
	r.Rank = c.rt.ID.Rank
	err := send(c, 0, reportTag, report{r, share})
	if err != nil && share != nil {
		r.Err = "its part of the manifest is too long to send; are millions of messages in flight?"
		err = send(c, 0, reportTag, report{r, nil})
	}
	if err != nil {
		c.log().Debug("could not report to the coordinator", "error", err) // a broken tree ends the job
	}
}

// Close ends the Control's goroutines, and gives up the checkpoint directory.
func (c *Control) Close() {
	c.cancel(errors.New("the job has ended"))
	c.workers.Wait()
	c.discarding.Wait()
	if c.coord != nil {
		c.coord.close()
	}
}
