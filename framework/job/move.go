package job

import (
	"context"

	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
)

// Migrate asks the job's mca run to move it off a host, and onto another unless
// that is "". It returns when the job has restored there, and says where it runs.
func (j *Job) Migrate(ctx context.Context, off, onto string) (where string, err error) {
	switch {
	case !j.client.Contact.Launched:
		return "", params.Errorf("job %s was not started by mca run, so nothing can start it elsewhere; "+
			"use mca checkpoint --stop, and start it again", j.ID)
	case j.CheckpointDir == "":
		return "", params.Errorf("job %s cannot move without a snapshot, and its checkpoint_dir is not set", j.ID)
	}
	return j.client.Migrate(ctx, off, onto)
}

// A Move is a call of Migrate, as the job's launcher gets it. It is the runtime's own.
type Move struct {
	Off, Onto string
	dir, id   string // The answer is left in dir, under the request's id.
	keeper    *Keeper
}

// Answer lets the call return. Only the first answer counts.
func (m *Move) Answer(where string, err error) {
	k := m.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.unanswered[m] {
		return
	}
	delete(k.unanswered, m)
	reply := jobctl.Outcome(err)
	reply.Progress = where
	if err := jobctl.WriteReply(m.dir, m.id, reply); err != nil {
		k.settings.Log.Warn("could not answer mca migrate", "error", err)
	}
}

// collectMoves takes the requests that have been left for this job.
func (k *Keeper) collectMoves() (moves []*Move) {
	for _, dir := range k.folders() {
		for _, m := range jobctl.CollectMoves(dir, k.id) {
			moves = append(moves, &Move{m.Off, m.Onto, dir, m.ID, k})
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, m := range moves {
		k.unanswered[m] = true
	}
	return moves
}
