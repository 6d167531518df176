// Package recovery decides whether a run is followed by another, after what pause, and on which hosts.
// It does no I/O and has no clock.
package recovery

import (
	"slices"
	"time"

	"github.com/mca/mca/cmd/internal/launcher/blame"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/framework/job"
)

// A Policy holds what the runs so far mean for the next one.
type Policy struct {
	MaxRestarts int
	Restarts    int  // It counts the restarts that have been used.
	Saved       bool // There is a snapshot to go on from.
	// Fallback is set while a run with other hosts or fewer ranks has yet to restore its snapshot.
	// If that run fails, the job can go back to Fallback without using a restart.
	Fallback *placement.RunSpec

	crashesSinceSnapshot int
	crashesFrom          map[int]int // It counts those crashes by the snapshot that their runs restored.
}

// A Run describes a run that has ended.
type Run struct {
	Spec        placement.RunSpec
	Result      blame.Result
	Progress    job.Progress
	Final       bool     // The user or the scheduler wants the job to end.
	Migrated    bool     // A migration started the run, and its program has not restored.
	HostsFailed bool     // A host or an agent failed.
	LostHosts   []string // These hosts stopped answering, and are not tried again.
}

// An Action is what follows a run.
type Action int

const (
	Finish   Action = iota // The job ends with Decision.Result.
	GiveUp                 // The job ends with Decision.Result, because its restarts are used up.
	FallBack               // The job goes back to the hosts and the rank count that it had before.
	Restart                // The job uses one of its restarts.
)

// A Decision says what to do after a run.
type Decision struct {
	Action Action
	Result blame.Result
	Spec   placement.RunSpec // It describes the next run.
	Pause  time.Duration     // The next run starts after this long.
	Shrink bool              // The next run may have fewer ranks, if hosts are missing.
	Avoid  int               // It is a snapshot that later runs should pass over, or 0.
}

// Decide returns what follows a run, and counts the run's crash if it had one.
func (p *Policy) Decide(run Run) Decision {
	result, progress := run.Result, run.Progress
	switch {
	case progress.Stopped && (result.Crash || result.Interrupted || result.Status == 0 || progress.Moving):
		// However its processes ended afterwards, the job has a snapshot and work left to do.
		stopped := blame.Result{Status: blame.StatusStopped, Message: "stopped after a snapshot", Interrupted: true}
		return Decision{Action: Finish, Result: stopped}
	case run.Final || result.Status == 0 || result.Status == blame.StatusStopped:
		return Decision{Action: Finish, Result: result}
	case p.Fallback != nil && (!result.Crash || run.Migrated):
		return Decision{Action: FallBack, Result: result, Spec: *p.Fallback}
	case !result.Crash || p.MaxRestarts == 0:
		return Decision{Action: Finish, Result: result}
	case p.Restarts == p.MaxRestarts:
		return Decision{Action: GiveUp, Result: result}
	}
	p.Restarts++
	avoid := p.countCrash(run)
	return Decision{
		Action: Restart, Result: result, Avoid: avoid, Pause: backOff(p.crashesSinceSnapshot),
		// A job that the user oversubscribed keeps its rank count.
		Spec: run.Spec.Without(run.LostHosts...), Shrink: run.Spec.Fits(),
	}
}

// countCrash returns the snapshot that the run restored, if this is the second crash from it with no newer one saved.
// Otherwise it returns 0. A host's failure does not count against a snapshot.
func (p *Policy) countCrash(run Run) (avoid int) {
	from, savedNewer := run.Progress.From, run.Progress.Saved > 0
	if savedNewer {
		p.crashesSinceSnapshot = 0
	}
	p.crashesSinceSnapshot++
	if savedNewer || from == 0 || run.HostsFailed {
		return 0
	}
	if p.crashesFrom == nil {
		p.crashesFrom = map[int]int{}
	}
	p.crashesFrom[from]++
	if p.crashesFrom[from] != 2 {
		return 0
	}
	return from
}

// backOff returns no pause for the first crash after a snapshot, and then one that doubles up to about a minute.
func backOff(crashes int) time.Duration {
	if crashes < 2 {
		return 0
	}
	return 100 * time.Millisecond << min(crashes-2, 9)
}

// Fit returns the run to start on the hosts that spec has left. With shrink, a job of one program that has too few
// slots gets one rank for each slot, if it has a snapshot or max_slots leaves no choice.
// Fit then sets Fallback to the run with all its ranks.
func (p *Policy) Fit(spec placement.RunSpec, shrink bool) placement.RunSpec {
	p.Fallback = nil
	fitted := spec
	_, refused := placement.Map(spec.Hosts, spec.Ranks(), false)
	if shrink && len(spec.Programs) == 1 && !spec.Fits() && (p.Saved || refused != nil) {
		fitted.Programs = slices.Clone(spec.Programs)
		fitted.Programs[0].Ranks, p.Fallback = placement.Slots(spec.Hosts), &spec
	}
	return fitted
}
