// Package instance puts a rank together: its run-time environment, its world communicator and its checkpointer.
// mpi.Main, mpi.Run and mpi.Open all begin and end a rank through it.
package instance

import (
	"cmp"
	"context"

	"github.com/mca/mca/framework/internal/checkpointer"
	"github.com/mca/mca/framework/internal/checkpointer/participant"
	"github.com/mca/mca/framework/internal/checkpointer/restart"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/rte"
)

// An Instance is a rank that is ready for its program.
type Instance struct {
	Rank    *rte.Rank
	World   *comm.Comm
	Control *checkpointer.Checkpointer

	stopped bool   // The job has stopped after a snapshot.
	notice  string // The user is told this if nothing fails.
}

// Open joins the job. The caller must Close the instance. If Open fails, it returns nil and the outcome.
func Open(ctx context.Context, c config.Config) (opened *Instance, outcome rte.Outcome) {
	c.StoreSettings, c.Inherit = jobctl.StoreSettings, restart.Inherit
	r, outcome := rte.Open(ctx, c)
	if r == nil {
		return nil, outcome
	}
	err := rte.ErrGoexit
	defer func() {
		if err = cmp.Or(rte.PanicError(recover()), err); err != nil {
			opened, outcome = nil, r.Close(err)
		}
	}()
	i := &Instance{Rank: r, World: comm.NewWorld(r)}
	i.Control, err = checkpointer.Start(r.Context(), r, i.World)
	r.Tracer.ProgramStarts()
	return i, outcome
}

// AlreadyFinished returns a notice if the job was to be resumed but had finished, and otherwise "".
// Its program must then not run.
func (i *Instance) AlreadyFinished() string {
	if !i.Control.Restorer.AlreadyFinished() {
		return ""
	}
	return "the job in " + i.Control.Dir() + " had finished, so there is nothing to resume"
}

// Finish takes what the program has returned, and returns the rank's failure, which is for Close.
// Unless the program has failed, it waits for the programs of all ranks to return.
func (i *Instance) Finish(ctx context.Context, returned error) error {
	c := i.Control
	i.stopped, i.notice = c.Stopped(), i.AlreadyFinished()
	if i.stopped {
		i.notice = c.StoppedMessage()
	}
	err := c.Finish(ctx, returned)
	if i.Rank.ID.Rank > 0 || c.Moving() {
		i.notice = ""
	}
	return err
}

// Close reports the failure, if it is not nil, and closes everything.
func (i *Instance) Close(failure error) rte.Outcome {
	i.Control.Close()
	outcome := i.Rank.Close(failure)
	if outcome.Err == nil && i.notice != "" {
		outcome.Text = "mca: " + i.notice + "\n"
	}
	if outcome.Err == nil && i.stopped {
		outcome.Err, outcome.Failure.Status = participant.ErrStopped, participant.StatusStopped
	}
	return outcome
}
