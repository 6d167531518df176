package coordinator

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/jobctl"
)

// The store is called in the background, so that the coordinator keeps its clocks and can let the ranks go while
// the store hangs.

// findPlace asks the store where the attempt is to write, while the ranks copy their state.
func (c *Coordinator) findPlace() {
	number := c.attempt.number
	wanted, cancel := context.WithCancel(context.Background()) // It ends with the attempt.
	c.attempt.stopPlacing = cancel
	c.env.Scheduler.Background(func(ctx context.Context) {
		if wanted.Err() != nil {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		context.AfterFunc(wanted, cancel)
		place, err := c.env.Store.Place(ctx, number)
		c.env.Scheduler.Post(func() {
			if wanted.Err() != nil {
				return
			}
			if err == nil {
				c.attempt.place, c.attempt.placed = place, true
				c.progress(fmt.Sprint("all ranks have parked; writing snapshot ", place.Number), c.requests.serving...)
			}
			c.protocol.Placed(number, err)
		})
	})
}

// publish writes the manifest and removes old snapshots, and then ends the attempt.
func (c *Coordinator) publish() {
	if c.attempt.saving {
		c.awaitImages()
		return
	}
	place, shares := c.attempt.place, c.attempt.shares
	ended := false
	end := func(err error) {
		if !ended {
			ended, c.attempt.keepData = true, errors.Is(err, snapshot.ErrUnconfirmed)
			c.protocol.Published(err)
		}
	}
	c.env.Scheduler.Background(func(ctx context.Context) {
		m, err := c.env.Store.Publish(ctx, place, shares)
		if err == nil {
			c.env.Scheduler.Post(func() {
				c.durable(m.Number, m.StoredSize())
				// The snapshot is safe, so the job does not wait long for the old ones to go.
				c.timeout.deadline.set(c.env.Clock.AfterRunning, c.limit(), func() { end(nil) })
			})
			c.env.Store.Record(fmt.Sprintf("snapshot %d is durable: %d ranks, %d bytes", m.Number, m.Ranks, m.StoredSize()))
			// If the run has ended, its own cause is reported, and the next run prunes.
			if err := c.env.Store.Prune(ctx); err != nil && ctx.Err() == nil {
				c.env.Log().Warn("could not remove old snapshots", "error", err)
			}
		}
		c.env.Scheduler.Post(func() { end(err) })
	})
}

func (c *Coordinator) durable(number, bytes int) {
	c.attempt.outcome.Snapshot, c.attempt.outcome.Bytes = number, bytes
	c.env.Log().Info("snapshot is durable", "snapshot", number, "bytes", bytes)
	c.env.Launcher.Update(func(r *jobctl.RunReport) { r.Saved = number })
	c.signals.savedSince = c.signals.stopAsked
	c.announceStop()
}
