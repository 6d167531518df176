package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// A Request asks a job to park, and says what to do then.
type Request struct {
	Snapshot bool
	Stop     bool             // after the snapshot
	Reopen   bool             // close the transports and open them again
	Settings []params.Setting // for the reopened transports
	Progress func(string)     // may be nil
}

// A Result describes the snapshot that a request led to, if any.
type Result struct {
	Snapshot int // its number
	Bytes    int
}

const (
	pollTime = 20 * time.Millisecond
	// pickUpTime allows for a network file system's caches.
	pickUpTime = 90 * time.Second
)

// Do makes a request, and returns when it has been carried out: the snapshot is
// durable, the job has stopped, or it runs on the reopened transports. If the
// job cannot be reached, the request goes through its checkpoint directory.
func (j *Job) Do(ctx context.Context, r Request) (Result, error) {
	if r.Progress == nil {
		r.Progress = func(string) {}
	}
	reply, err := j.exchange(ctx, jobctl.Request{Snapshot: r.Snapshot || r.Stop, Stop: r.Stop, Reopen: r.Reopen, Settings: r.Settings}, r.Progress)
	if err = cmp.Or(err, failure(reply)); err != nil {
		return Result{reply.Snapshot, reply.Bytes}, err
	}
	// So that a restart can follow at once. A program that dawdles is not waited for.
	for start := time.Now(); r.Stop && !j.gone() && time.Since(start) < 10*time.Second && ctx.Err() == nil; {
		time.Sleep(pollTime / 4)
	}
	return Result{reply.Snapshot, reply.Bytes}, nil
}

func failure(reply jobctl.Reply) error {
	switch {
	case reply.Misuse:
		return params.Errorf("%s", reply.Err)
	case reply.Err != "":
		return errors.New(reply.Err)
	}
	return nil
}

func (j *Job) gone() bool {
	_, err := os.Stat(jobctl.CardFile(j.dir, j.card.Name()))
	return err != nil || j.card.Holder.Ended()
}

func (j *Job) exchange(ctx context.Context, request jobctl.Request, progress func(string)) (jobctl.Reply, error) {
	request.Run, request.ID, request.InRuntimeDir = j.card.Name(), rand.Text(), inRuntimeDir(j.dir)
	if request.InRuntimeDir && !j.here() && request.Reopen { // its answer comes in a file
		return jobctl.Reply{}, fmt.Errorf("job %s has no checkpoint_dir to answer through; run this on %s", j.ID, j.Host)
	}
	m, detach, err := j.attach(ctx)
	if err != nil {
		j.settings.Log.Debug("leaving the request in a file", "reason", err)
		return j.exchangeByFile(ctx, request, progress)
	}
	defer detach()
	heard := false
	reply, err := converse(ctx, m, request, func(news string) {
		heard = true
		progress(news)
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return reply, err
	case heard: // The link has closed, as when the oob restarts, so the answer comes in a file.
		return j.awaitFile(ctx, request.ID)
	default: // The request may have been lost with the link.
		return j.exchangeByFile(ctx, request, progress)
	}
}

func (j *Job) exchangeByFile(
	ctx context.Context, request jobctl.Request, progress func(string),
) (jobctl.Reply, error) {
	if err := jobctl.Write(jobctl.RequestFile(j.dir, request.ID), request); err != nil {
		return jobctl.Reply{}, err
	}
	defer os.Remove(jobctl.RequestFile(j.dir, request.ID))
	progress("cannot connect to the job; left the request in " + j.dir)
	return j.awaitFile(ctx, request.ID)
}

func converse(ctx context.Context, m *oobtree.Messenger, request jobctl.Request, progress func(string)) (reply jobctl.Reply, err error) {
	data, err := codec.Encode(&request)
	if err == nil {
		err = m.Send(0, jobctl.RequestTag, data)
	}
	for err == nil && !reply.Done {
		var message oobtree.Message
		if message, err = m.Recv(ctx, 0, request.ID); err == nil {
			reply, err = codec.Decode[jobctl.Reply](message.Data)
		}
		if err == nil && !reply.Done {
			progress(reply.Progress)
		}
	}
	return reply, err
}

func (j *Job) awaitFile(ctx context.Context, id string) (jobctl.Reply, error) {
	path := jobctl.ReplyFile(j.dir, id)
	pickUp, cancel := stream.WithWatchdog(ctx, pickUpTime, nil)
	defer cancel()
	for {
		gone := j.gone() // first, since a job replies before it goes
		if reply, err := jobctl.Read[jobctl.Reply](path); err == nil {
			return reply, os.Remove(path)
		}
		if gone {
			return jobctl.Reply{}, fmt.Errorf("job %s ended before it answered", j.ID)
		}
		if _, err := os.Stat(jobctl.RequestFile(j.dir, id)); err == nil && pickUp.Err() != nil && ctx.Err() == nil {
			return jobctl.Reply{}, fmt.Errorf("job %s has not looked in %s for %v; is it still running on %s?", j.ID, j.dir, pickUpTime, j.Host)
		}
		select {
		case <-time.After(pollTime):
		case <-ctx.Done():
			return jobctl.Reply{}, ctx.Err()
		}
	}
}
