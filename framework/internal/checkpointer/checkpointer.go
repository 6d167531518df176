// Package checkpointer connects the four parts of checkpointing to each other, to the oob and to tools.
//
//	protocol     has the messages and the rules by which ranks are parked, and does no I/O
//	restart      decides how a run begins, holds the checkpoint directory, and restores a snapshot
//	participant  is each rank's side: Protect, safe points, and carrying out orders
//	coordinator  is rank 0's side: when to take a snapshot, and how long to wait for one
package checkpointer

import (
	"context"

	"github.com/mca/mca/framework/internal/checkpointer/participant"
	"github.com/mca/mca/framework/internal/checkpointer/restart"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/rte"
)

// A Checkpointer is one rank's participant, and on rank 0 also the job's coordinator.
type Checkpointer struct {
	*participant.Participant
	root *root // It is nil except on rank 0.
}

// Start gives a rank its Checkpointer. All ranks call it.
func Start(ctx context.Context, rt *rte.Rank, comms participant.Communicators) (*Checkpointer, error) {
	p, err := participant.Start(ctx, rt, comms)
	if err != nil {
		return nil, err
	}
	jobctl.ServeStatus(rt.Messenger, p.Status)
	jobctl.ServeProfile(p.Lifetime(), rt.Messenger)
	c := &Checkpointer{Participant: p}
	var dir *restart.Directory
	var plan restart.Plan
	if rt.ID.Rank == 0 {
		c.root = newRoot(p.Lifetime(), rt)
		p.Coordinator, dir = c.root, c.root.dir
		if !rt.Images() {
			plan, err = dir.Take(ctx)
		}
	}
	// Rank 0 listens only after this, since a request could close the oob under it.
	if p.Restorer, err = restart.Begin(ctx, rt, dir, plan, err); err != nil {
		c.Close()
		return nil, err
	}
	if c.root != nil {
		c.root.listen()
	}
	return c, nil
}

// Moving reports, on rank 0, whether the job has stopped only to be moved.
func (c *Checkpointer) Moving() bool { return c.root != nil && c.root.launcher.Progress().Moving }

// Close ends the Checkpointer's goroutines, and gives up the checkpoint directory.
func (c *Checkpointer) Close() {
	c.Participant.Close()
	if c.root != nil {
		c.root.close()
	}
}
