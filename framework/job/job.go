// Package job finds running jobs and talks to them, as mca ps, mca checkpoint
// and mca reconfigure do. It needs the oob components to be linked.
package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
)

// Info describes a running job: its ID, Ranks, the Host and Pid of rank 0, its
// Command, when it Started, and its CheckpointDir.
type Info = jobctl.Info

// RankStatus is what one rank is doing: its Rank, Host, Pid, State, SafePoints,
// Transports, Messages, BytesSent, BytesReceived, what it is BlockedOn, and which ranks it WaitsFor.
type RankStatus = jobctl.RankStatus

// A Job is a running job of this user's.
type Job struct {
	Info
	client *jobctl.Client
}

// List returns the jobs whose rank 0 or mca run is on this host, oldest first.
func List(s framework.Settings) ([]*Job, error) {
	dir, err := jobctl.RuntimeDir()
	if err != nil {
		return nil, err
	}
	return listIn(dir, s), nil
}

func listIn(dir string, s framework.Settings) (jobs []*Job) {
	for _, c := range jobctl.Clients(dir, s) {
		jobs = append(jobs, &Job{c.Contact.Info, c})
	}
	return jobs
}

// Find returns the job with the given id or checkpoint directory, or for "" the only one.
func Find(s framework.Settings, name string) (*Job, error) {
	jobs, err := List(s)
	if i := slices.IndexFunc(jobs, func(j *Job) bool { return j.ID == name }); i >= 0 {
		return jobs[i], nil
	}
	if info, statErr := os.Stat(name); statErr == nil && info.IsDir() {
		// A copy of a live job's directory has its contact file too.
		found := slices.DeleteFunc(listIn(name, s), func(j *Job) bool {
			return j.client.Here() && snapshot.IsCopy(name, j.CheckpointDir)
		})
		// A job may have been unable to leave its contact file there.
		for _, j := range jobs {
			if other, err := os.Stat(j.CheckpointDir); err == nil && os.SameFile(info, other) {
				found = append(found, j)
			}
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("no running job of yours uses %s", name)
		}
		return found[len(found)-1], nil
	}
	var ids []string
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	switch {
	case err != nil:
		return nil, err
	case name != "":
		return nil, fmt.Errorf("%s is neither a running job nor a checkpoint directory (mca ps lists the jobs)", name)
	case len(jobs) == 0:
		return nil, errors.New("no job of yours is running on this host; for one elsewhere, name its checkpoint directory")
	case len(jobs) > 1:
		return nil, params.Errorf("several jobs are running; name one of %s", strings.Join(ids, ", "))
	}
	return jobs[0], nil
}

// Status asks every rank what it is doing. It waits a few seconds for a job that is
// reopening its transports, and then gives that as every rank's State.
func (j *Job) Status(ctx context.Context) ([]RankStatus, error) {
	return j.client.Status(ctx)
}

// Stacks returns each rank's goroutines as runtime.Stack prints them, or nil for one that does not answer.
func (j *Job) Stacks(ctx context.Context) ([][]byte, error) {
	return j.client.Stacks(ctx)
}

// A RankProfile is one rank's Host, and its CPU profile as pprof's Data or else an Err that says why it has none.
type RankProfile = jobctl.RankProfile

// Profile has every rank take a CPU profile of the given length, and waits for them.
func (j *Job) Profile(ctx context.Context, length time.Duration) ([]RankProfile, error) {
	return j.client.Profile(ctx, length)
}

// ParseSignal reads one word of checkpoint_signals or checkpoint_stop_signals. It returns 0 for a wrong one.
func ParseSignal(word string) syscall.Signal { return jobctl.ParseSignal(word) }
