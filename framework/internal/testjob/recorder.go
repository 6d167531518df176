package testjob

import (
	"sync"

	"github.com/mca/mca/checkpoint/snapshot"
)

// A Recorder is a config.Observer with which a test stops a rank's program, and sees how it ended.
// The test reads its fields after the job.
type Recorder struct {
	StopAt uint64 // The job stops at this safe point, or never if it is 0.

	SafePoints     uint64            // The program reached this many.
	Digests        map[string]string // It has the digest of each protected variable at the end.
	WrittenByHooks map[string]bool   // It has the names of the variables that a hook changed.
	// Outputs are those of the latest step that had any, which is where a program's result is.
	Outputs []Output

	mu         sync.Mutex
	state      *snapshot.State
	outputStep uint64 // The Outputs came after this many safe points.
}

// An Output is a message that a rank sent, or a result that it got from a collective.
type Output struct {
	What   string
	Digest uint64
}

func (r *Recorder) Protect(state *snapshot.State) {
	r.state, r.WrittenByHooks = state, map[string]bool{}
	state.WatchHooks(r.WrittenByHooks)
}

func (r *Recorder) SafePoint(count uint64) (stop bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.SafePoints = count
	stop = r.StopAt > 0 && count >= r.StopAt
	if stop {
		r.StopAt = 0
	}
	return stop
}

func (r *Recorder) Output(what string, digest uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.SafePoints == 0 {
		return
	}
	if r.outputStep != r.SafePoints {
		r.outputStep, r.Outputs = r.SafePoints, nil
	}
	r.Outputs = append(r.Outputs, Output{what, digest})
}

func (r *Recorder) Return(count uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.SafePoints, r.Digests = count, r.state.Digests()
}
