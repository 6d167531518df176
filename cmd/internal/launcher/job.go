// Package launcher runs a job: it starts an agent on each host, serves the
// ranks' bootstrap, carries their input and output, decides how a run ended,
// and whether there is to be another.
//
//	connect.go     an agent starts
//	layout.go      ranks get their hosts
//	host.go        an agent starts its ranks, and tells of them
//	supervisor.go  one run's fate is decided
//	signals.go     signals reach the ranks
//	watch.go       silent hosts, and --timeout
//	recover.go     a run that crashed is followed by another
//	migrate.go     and so is one that is moved
package launcher

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/stream"
)

// A Job says what to run.
type Job struct {
	Programs []snapshot.Program // one that has 0 ranks fills the slots if it is alone, and otherwise gets 1
	Hosts    []placement.Host   // nil for the batch system's allocation, or else this host
	Dir      string
	Registry *framework.Registry
	Settings framework.Settings
	Handoff  launch.Handoff

	MapByNode   bool
	BindToCore  bool
	CPUsPerRank int
	TagOutput   bool
	Timeout     time.Duration // none if 0
	MaxRestarts int
	PrintMap    bool // and run nothing

	Stdin, Stdout, Stderr *os.File
}

// A Result is how a job ended.
type Result struct {
	Status      int
	Message     string // for the user; empty if there is nothing to say
	Detail      string // to show before it
	Interrupted bool   // by a signal
	Joined      bool   // some rank is an mca program, and so has checked the parameters
	crash       bool   // nobody chose this end, so another run may get further
}

// Exit statuses of the launcher's own.
const (
	statusFailed  = 1
	statusStopped = 75
	statusTimeout = 124
)

// A launcher holds what lasts from one run of a job to the next.
type launcher struct {
	Job
	id             string
	modules        *framework.Selection[launch.Module]
	keeper         *job.Keeper
	signals        chan os.Signal
	started        time.Time
	deadline       chan struct{} // It delivers once, at --timeout.
	input          *input
	stdout, stderr *output
	unwritable     chan error
	history
}

// Run runs the job to its end. An error means that nothing was started.
func Run(ctx context.Context, j Job) (result Result, err error) {
	l := &launcher{Job: j, id: bootstrap.NewJobID(), started: time.Now(), input: newInput(j.Stdin), unwritable: make(chan error, 2)}
	if l.modules, err = launch.Framework.Select(ctx, j.Registry, j.Settings); err != nil {
		return result, err
	}
	defer l.modules.Close()
	defer l.listen()()
	if j.Timeout > 0 {
		l.deadline = make(chan struct{}, 1)
		defer stream.NewWatchdog(j.Timeout, func() { l.deadline <- struct{}{} }).Stop()
	}
	l.stdout, l.stderr = newOutputs(j, l.unwritable)
	l.keeper = job.NewKeeper(j.Settings, l.id)
	defer l.keeper.Close()

	var next *layout
	if result, cut := l.meanwhile(ctx, func(ctx context.Context) { next, err = l.arrange(ctx, l.firstWish()) }); cut || err != nil {
		next.dismiss()
		if cut {
			return result, nil
		}
		return result, err
	}
	if j.PrintMap {
		return result, next.print(j.Stdout)
	}
	for joined := false; next != nil; l.Handoff.Rerun++ {
		s := newSupervisor(l, next)
		s.run(ctx)
		joined = joined || s.anyJoined
		next, result = l.sequel(ctx, s)
		result.Joined = joined
	}
	if result.Message != "" {
		l.stderr.endLine()
	}
	return result, nil
}

// tell says something to the user, and in the job's event log.
func (l *launcher) tell(format string, args ...any) {
	l.stderr.write(&source{}, fmt.Appendf(nil, "mca: "+format+"\n", args...))
	l.keeper.Record(fmt.Sprintf(format, args...))
}

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
