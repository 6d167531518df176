package job

import (
	"context"
	"time"

	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
)

// A Request asks a job to park, and says what to do then.
type Request struct {
	Snapshot bool
	Stop     bool             // The job stops after the snapshot.
	Reopen   bool             // The job closes its transports and opens them again.
	Settings []params.Setting // The reopened transports get these.
	Progress func(string)     // It is told of each step, unless it is nil.
}

// A Result describes the snapshot that a request led to, if any.
type Result struct {
	Snapshot int // It is the snapshot's number.
	Bytes    int
}

// After a stop, Do looks every exitPoll for the job to have gone, and for no longer than exitWait.
const (
	exitPoll = 5 * time.Millisecond
	exitWait = 10 * time.Second
)

// Do makes a request, and returns when it has been carried out: the snapshot is
// durable, the job has stopped, or it runs on the reopened transports. If the
// job cannot be reached, the request goes through its checkpoint directory.
func (j *Job) Do(ctx context.Context, r Request) (Result, error) {
	if r.Progress == nil {
		r.Progress = func(string) {}
	}
	request := jobctl.Request{Snapshot: r.Snapshot || r.Stop, Stop: r.Stop, Reopen: r.Reopen, Settings: r.Settings}
	reply, err := j.client.Do(ctx, request, r.Progress)
	if err == nil && r.Stop { // Waiting for the job to exit lets a restart follow at once.
		for start := time.Now(); !j.client.Gone() && time.Since(start) < exitWait && ctx.Err() == nil; {
			time.Sleep(exitPoll)
		}
	}
	return Result{reply.Snapshot, reply.Bytes}, err
}
