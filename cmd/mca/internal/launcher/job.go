// Package launcher runs a job: it starts an agent on each host, serves the
// ranks' bootstrap, carries their input and output, and decides how the job ended.
package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/launch"
)

// A Job says what to run.
type Job struct {
	Programs []snapshot.Program
	Hosts    []string // by rank
	Dir      string
	Settings framework.Settings
	Handoff  launch.Handoff

	BindToCore  bool
	CPUsPerRank int
	TagOutput   bool
	Timeout     time.Duration // none if 0

	Stdin          io.Reader
	Stdout, Stderr *os.File
}

// A Result is how a job ended.
type Result struct {
	Status      int
	Message     string // for the user; empty if there is nothing to say
	Detail      string // to show before it
	Interrupted bool   // by a signal
	Joined      bool   // some rank is an mca program, and so has checked the parameters
}

// Exit statuses of the launcher's own.
const (
	statusFailed  = 1
	statusStopped = 75
	statusTimeout = 124
)

// Run runs the job to its end. An error means that nothing was started.
func Run(ctx context.Context, job Job) (Result, error) {
	modules, err := launch.Framework.Select(ctx, framework.Default, job.Settings)
	if err != nil {
		return Result{}, err
	}
	defer modules.Close()
	s := newSupervisor(job, bootstrap.NewHub(job.Hosts))
	if err := s.plan(ctx, modules); err != nil {
		return Result{}, err
	}
	return s.run(), nil
}

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
