package jobctl

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/stream"
)

// pickUpTime is how long a request file may lie untaken. It allows for a network file system's caches.
const pickUpTime = 90 * time.Second

// Do makes a request and returns its outcome. It uses the oob if it can, and files otherwise.
func (c *Client) Do(ctx context.Context, request Request, progress func(string)) (Reply, error) {
	reply, err := c.exchange(ctx, request, progress)
	return reply, cmp.Or(err, reply.failure())
}

func (c *Client) exchange(ctx context.Context, request Request, progress func(string)) (Reply, error) {
	request.Run, request.ID, request.InRuntimeDir = c.Contact.Name(), rand.Text(), inRuntimeDir(c.dir)
	if request.InRuntimeDir && !c.Here() && request.Reopen { // The answer to a reopening comes in a file.
		return Reply{}, fmt.Errorf("job %s has no checkpoint_dir to answer through; run this on %s",
			c.Contact.ID, c.Contact.Host)
	}
	m, detach, err := c.attach(ctx)
	if err != nil {
		c.settings.Log.Debug("leaving the request in a file", "reason", err)
		return c.exchangeByFile(ctx, request, progress)
	}
	defer detach()
	heard := false
	reply, err := exchangeByOOB(ctx, m, request, func(text string) {
		heard = true
		progress(text)
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return reply, err
	case heard: // The link has closed, as when the oob restarts, so the answer comes in a file.
		return c.awaitOutcome(ctx, request.ID)
	default: // The request may have been lost with the link.
		return c.exchangeByFile(ctx, request, progress)
	}
}

func exchangeByOOB(
	ctx context.Context, m *oobtree.Messenger, r Request, progress func(string),
) (reply Reply, err error) {
	err = oobtree.SendValue(m, 0, requestTag, r)
	for err == nil && !reply.Done {
		var message oobtree.Message
		if message, err = m.Recv(ctx, 0, r.ID); err == nil {
			reply, err = codec.Decode[Reply](message.Data)
		}
		if err == nil && !reply.Done {
			progress(reply.Progress)
		}
	}
	return reply, err
}

func (c *Client) requestFile(id string) string { return filepath.Join(c.dir, id+requestExt) }

func (c *Client) exchangeByFile(ctx context.Context, request Request, progress func(string)) (Reply, error) {
	for _, s := range request.Settings {
		if s.Secret || slices.Contains(c.Contact.SecretNames, s.Key()) {
			return Reply{}, fmt.Errorf("cannot connect to job %s, and %s is secret, so the request is not left in a file; "+
				"run this on %s", c.Contact.ID, s.Name, c.Contact.Host)
		}
	}
	if err := writeJSON(c.requestFile(request.ID), request); err != nil {
		return Reply{}, err
	}
	defer os.Remove(c.requestFile(request.ID))
	progress("cannot connect to the job; left the request in " + c.dir)
	return c.awaitOutcome(ctx, request.ID)
}

func (c *Client) awaitOutcome(ctx context.Context, id string) (Reply, error) {
	pickUp, cancel := stream.WithWatchdog(ctx, pickUpTime, nil)
	defer cancel()
	return awaitReply(ctx, c.dir, id, func() error {
		if c.Gone() {
			return fmt.Errorf("job %s ended before it answered", c.Contact.ID)
		}
		if _, err := os.Stat(c.requestFile(id)); err == nil && pickUp.Err() != nil && ctx.Err() == nil {
			return fmt.Errorf("job %s has not looked in %s for %v; is it still running on %s?",
				c.Contact.ID, c.dir, pickUpTime, c.Contact.Host)
		}
		return nil
	})
}

// Migrate asks the job's launcher to move it, and returns where it then runs. A launcher listens only to files.
func (c *Client) Migrate(ctx context.Context, off, onto string) (where string, err error) {
	move, dir := Move{Job: c.Contact.ID, ID: rand.Text(), Off: off, Onto: onto}, c.dir
	file := func() string { return filepath.Join(dir, move.ID+moveExt) }
	// The launcher may be on a third host, or may not share the directory with the ranks.
	if inRuntimeDir(dir) {
		dir = c.Contact.CheckpointDir
	}
	if err := writeJSON(file(), move); err != nil {
		dir, _ = RuntimeDir()
		if dir == "" || writeJSON(file(), move) != nil {
			return "", err
		}
	}
	defer os.Remove(file())
	isJob := func(other *Client) bool { return other.Contact.ID == move.Job }
	var silent atomic.Bool
	watchdog := stream.NewWatchdog(pickUpTime, func() { silent.Store(true) })
	defer watchdog.Stop()
	reply, err := awaitReply(ctx, dir, move.ID, func() error {
		// The job has no contact file between two runs, so only a long absence means that it has ended.
		if _, taken := os.Stat(file()); taken != nil && slices.ContainsFunc(Clients(dir, c.settings), isJob) {
			watchdog.Reset()
		}
		if !silent.Load() {
			return nil
		}
		return fmt.Errorf("job %s has given no sign in %s for %v; is its mca run still running?", move.Job, dir, pickUpTime)
	})
	return reply.Progress, cmp.Or(err, reply.failure())
}
