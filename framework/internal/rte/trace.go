package rte

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/tracer"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/framework/trace"
	"github.com/mca/mca/params"
)

// tracing is the rank's trace layer. All of it is nil unless the job is traced.
type tracing struct {
	Tracer    *tracer.Recorder
	feed      *tracer.Feed
	collector *tracer.Collector // Rank 0 has one, for a job whose launcher has none.
}

// enterTrace opens its modules only once, so that they see across a reopening.
func (r *Rank) enterTrace(ctx context.Context, state checkpoint.State) error {
	if r.feed == nil {
		if named, _ := r.Settings().Params.Lookup(trace.Framework.Name); named.Value == "" ||
			state != checkpoint.Restart || r.restored.Load() {
			return nil
		}
		return r.openTrace(ctx)
	}
	err := r.feed.Enter(ctx, state)
	if state == checkpoint.Terminate && r.collector != nil {
		err = errors.Join(err, r.collector.Close())
	}
	return err
}

func (r *Rank) openTrace(ctx context.Context) (err error) {
	host, _ := os.Hostname() // A report can do without it.
	r.feed, err = tracer.Open(ctx, r.registry(), r.Settings(), trace.Batch{
		Job: strings.ToValidUTF8(r.ID.Job, "?"), Host: strings.ToValidUTF8(host, "?"),
		Run: r.handoff.Rerun, Rank: r.ID.Rank, Ranks: r.ID.Size,
	})
	if err != nil {
		return err
	}
	if r.ID.Rank == 0 {
		r.collect()
	}
	links := []tracer.Link{launcherLink{r.boot, &r.restored}, rootLink{r.Messenger}}
	switch {
	case r.images && r.feed.InRank() != nil:
		return params.Errorf("trace %s runs in each rank, where an image cannot hold it; leave it out, or use crs=self",
			r.feed.InRank()[0])
	case r.images:
		links = links[:1]
	case !r.Followed():
		links = links[1:]
	}
	if err := cmp.Or(r.feed.Enter(ctx, checkpoint.Restart), r.feed.Announce(ctx, r.ID.Local[0], links...)); err != nil {
		return err
	}
	// After this the collector knows every host's clock.
	if err := r.World("trace").Barrier(ctx); err != nil {
		return err
	}
	r.Tracer = r.feed.Start()
	r.Engine.Trace(r.Tracer)
	return nil
}

// StopTracing gives the trace modules their last batch. It is called when the program has ended, with its failure.
func (r *Rank) StopTracing(failure error) error {
	r.feed.End(failure)
	return r.feed.Wait()
}

// closeTrace lets the modules write what they have, in a rank that is about to exit.
func (r *Rank) closeTrace(cause error) {
	if r.feed != nil {
		_ = r.StopTracing(cause) // The user is told of the cause, which matters more.
		_ = r.enterTrace(context.Background(), checkpoint.Terminate)
	}
}

// A launcherLink leads to the collector in mca run, which outlives the ranks.
type launcherLink struct {
	boot     bootstrap.Module
	restored *atomic.Bool // A new run's collector does not know the rank.
}

func (l launcherLink) Send(ctx context.Context, data []byte) error {
	if l.restored.Load() {
		return nil
	}
	return l.boot.Put(ctx, launch.TraceKey, data)
}

func (l launcherLink) Ask(ctx context.Context) ([]byte, error) {
	return l.boot.Get(ctx, 0, launch.TraceKey)
}

// A rootLink leads to the collector in rank 0. Each message is answered, since the oob's queues have no bound.
type rootLink struct{ messenger *oobtree.Messenger }

const traceTag = "trace.batch"

// A traceRequest has no Data if it only asks.
type traceRequest struct {
	ReplyTag string
	Data     []byte
}

// rootAnswerTime bounds the wait for an answer that a reopening has lost.
const rootAnswerTime = 30 * time.Second

var errNoRootAnswer = errors.New("rank 0 does not answer for the trace components")

func (l rootLink) Send(ctx context.Context, data []byte) error {
	_, err := l.exchange(ctx, data)
	return err
}

func (l rootLink) Ask(ctx context.Context) ([]byte, error) { return l.exchange(ctx, nil) }

func (l rootLink) exchange(ctx context.Context, data []byte) ([]byte, error) {
	request := traceRequest{l.messenger.NewTag(), data}
	if err := oobtree.SendValue(l.messenger, 0, traceTag, request); err != nil {
		return nil, err
	}
	ctx, cancel := stream.WithWatchdog(ctx, rootAnswerTime, errNoRootAnswer)
	defer cancel()
	reply, err := l.messenger.Recv(ctx, 0, request.ReplyTag)
	return reply.Data, err
}

// collect serves the other end of every rank's rootLink.
func (r *Rank) collect() {
	r.collector = tracer.NewCollector(r.registry(), r.Settings())
	log := func() hclog.Logger { return r.Settings().Log }
	oobtree.HandleValue(r.Messenger, traceTag, log, func(rank int, request traceRequest) {
		if len(request.Data) > 0 {
			r.collector.Take(r.Lifetime, request.Data)
		}
		_ = r.Messenger.Send(rank, request.ReplyTag, r.collector.Answer()) // The sender copes with a lost answer.
	})
}
