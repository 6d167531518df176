package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/mca/mca/framework/internal/jobctl"
)

// The launcher writes and publishes a job's images. The coordinator only says when, and hears how that went.

// save is called as the ranks are told to close their layers and be saved. Being saved has no time limit.
func (c *Coordinator) save() {
	c.timeout.deadline.stop()
	c.attempt.saving = true
	c.progress("all ranks are frozen; saving their processes", c.requests.serving...)
	c.env.Tools.Reopening()
}

// saved is Reopened for ranks that have been saved and live on.
func (c *Coordinator) saved(notReopened string) {
	c.schedule.noteCost(c.since(c.attempt.parkedAt))
	c.attempt.parkedAt, c.attempt.notReopened = time.Time{}, notReopened
	if c.attempt.changes != nil {
		c.StartClocks()
	}
	c.protocol.Reopened()
}

// awaitImages ends the attempt when the launcher has.
func (c *Coordinator) awaitImages() {
	number := c.attempt.number
	c.env.Scheduler.Background(func(ctx context.Context) {
		outcome, err := c.env.Images(ctx, number)
		if err == nil && outcome.Err != "" {
			err = errors.New(outcome.Err)
		}
		c.env.Scheduler.Post(func() {
			if err == nil {
				c.durable(outcome.Snapshot, outcome.Bytes)
			}
			c.protocol.Published(err)
		})
	})
}

// ids returns the IDs of the requests that the present attempt serves.
func (q *requests) ids() (ids []string) {
	for _, r := range q.serving {
		if !r.Moving { // The launcher need not answer itself.
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// An ImageWaiter returns the launcher's outcome of an attempt, once there is one.
type ImageWaiter func(ctx context.Context, attempt int) (jobctl.ImageOutcome, error)
