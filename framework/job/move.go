package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
)

// Migrate asks the job's mca run to move it off a host, and onto another unless
// that is "". It returns when the job has restored there, and says where it runs.
func (j *Job) Migrate(ctx context.Context, off, onto string) (where string, err error) {
	switch {
	case !j.card.Launched:
		return "", params.Errorf("job %s was not started by mca run, so nothing can start it elsewhere; use mca checkpoint --stop, and start it again", j.ID)
	case j.CheckpointDir == "":
		return "", params.Errorf("job %s cannot move without a snapshot, and its checkpoint_dir is not set", j.ID)
	}
	move, dir := jobctl.Move{Job: j.ID, ID: rand.Text(), Off: off, Onto: onto}, j.dir
	// The launcher may be on a third host, or may not share the directory with the ranks.
	if inRuntimeDir(dir) {
		dir = j.CheckpointDir
	}
	if err := jobctl.Write(jobctl.MoveFile(dir, move.ID), move); err != nil {
		if dir, _ = jobctl.RuntimeDir(); dir == "" || jobctl.Write(jobctl.MoveFile(dir, move.ID), move) != nil {
			return "", err
		}
	}
	defer os.Remove(jobctl.MoveFile(dir, move.ID))
	for alive := time.Now(); time.Since(alive) < pickUpTime; {
		if reply, err := jobctl.Read[jobctl.Reply](jobctl.ReplyFile(dir, move.ID)); err == nil {
			os.Remove(jobctl.ReplyFile(dir, move.ID))
			return reply.Progress, failure(reply)
		}
		_, taken := os.Stat(jobctl.MoveFile(dir, move.ID))
		if taken != nil && slices.ContainsFunc(listIn(dir, j.settings), func(other *Job) bool { return other.ID == j.ID }) {
			alive = time.Now()
		}
		select {
		case <-time.After(pollTime):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return "", fmt.Errorf("job %s has given no sign in %s for %v; is its mca run still running?", j.ID, dir, pickUpTime)
}

// A Move is a call of Migrate, as the job's launcher gets it.
type Move struct {
	Off, Onto string
	reply     string // the file's path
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
	reply := jobctl.Reply{Done: true, Progress: where}
	if err != nil {
		_, reply.Misuse = errors.AsType[*params.Error](err)
		reply.Err = err.Error()
	}
	if err := jobctl.Write(m.reply, reply); err != nil {
		k.settings.Log.Warn("could not answer mca migrate", "error", err)
	}
}

// collectMoves takes the requests that have been left for this job.
func (k *Keeper) collectMoves() (moves []*Move) {
	for _, dir := range k.folders() {
		for _, path := range jobctl.Files(dir, jobctl.MoveFile) {
			if m, err := jobctl.Read[jobctl.Move](path); err == nil && m.Job == k.id && os.Remove(path) == nil {
				moves = append(moves, &Move{m.Off, m.Onto, jobctl.ReplyFile(dir, filepath.Base(m.ID)), k})
			}
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, m := range moves {
		k.unanswered[m] = true
	}
	return moves
}
