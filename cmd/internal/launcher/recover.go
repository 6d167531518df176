package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mca/mca/cmd/internal/launcher/blame"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/cmd/internal/launcher/recovery"
)

// nextRun returns the mapping of the run that follows s, or else nil and the job's result.
func (l *launcher) nextRun(ctx context.Context, s *supervisor) (*mapping, blame.Result) {
	progress, result := l.keeper.EndRun(), s.tracker.Result()
	l.Handoff.Settings = append(l.Handoff.Settings, progress.Changes...)
	l.policy.Saved = l.policy.Saved || progress.From+progress.Saved > 0
	l.Handoff.Saved = l.policy.Saved
	if s.migration != nil {
		if next := s.endMigration(progress.Moving && !s.final); next != nil {
			return next, result
		}
	}
	d := l.policy.Decide(recovery.Run{
		Spec: s.spec, Result: result, Progress: progress,
		Final: s.final, Migrated: l.pendingMove != nil, HostsFailed: s.hostsFailed, LostHosts: s.lostHosts,
	})
	switch d.Action {
	case recovery.Finish:
		return nil, d.Result
	case recovery.GiveUp:
		return nil, l.giveUp(d.Result, fmt.Errorf("--max-restarts %d is used up", l.MaxRestarts))
	case recovery.FallBack:
		l.restoreEnded(fmt.Errorf("the job failed there, and goes on where it was: %s", result.Message))
		l.notify("%s; going back to the job's earlier layout", result.Message)
	case recovery.Restart:
		l.stderr.Print(result.Detail)
		d.Result.Detail = "" // It has been shown now.
		l.notify("%s; restart %d of %d", result.Message, l.policy.Restarts, l.MaxRestarts)
	}
	if d.Avoid != 0 {
		l.Handoff.Avoid = append(l.Handoff.Avoid, d.Avoid)
		l.notify("the job has failed twice from snapshot %d, which gives way to the one before it if there is one",
			d.Avoid)
	}
	return l.prepareRerun(ctx, d)
}

func (l *launcher) giveUp(cause blame.Result, why error) blame.Result {
	cause.Message += "; giving up: " + why.Error()
	l.keeper.Record(cause.Message)
	return cause
}

// prepareRerun waits out the decision's pause, and then maps the next run. If it cannot, it returns the job's result.
func (l *launcher) prepareRerun(ctx context.Context, d recovery.Decision) (next *mapping, _ blame.Result) {
	err := l.input.CheckReplayable()
	result, interrupted := l.runInterruptibly(ctx, func(ctx context.Context) {
		select {
		case <-time.After(d.Pause):
			if err == nil {
				next, err = l.remapOnSurvivors(ctx, d.Spec, d.Shrink && !l.Handoff.Images)
			}
		case <-ctx.Done():
		}
	})
	switch {
	case interrupted:
		next.disconnect()
		return nil, result
	case err != nil:
		return nil, l.giveUp(d.Result, err)
	}
	return next, result
}

// remapOnSurvivors maps a run, and leaves out each host that turns out to be unreachable.
func (l *launcher) remapOnSurvivors(ctx context.Context, spec placement.RunSpec, shrink bool) (*mapping, error) {
	for len(spec.Hosts) > 0 {
		m, err := l.connectAndMap(ctx, l.policy.Fit(spec, shrink))
		unreachable, ok := errors.AsType[*unreachableError](err)
		if !ok || ctx.Err() != nil {
			if err == nil && len(m.spec.Hosts) != l.lastHostCount {
				l.notify("going on with %v", m)
			}
			return m, err
		}
		l.notify("%v", err)
		spec = spec.Without(unreachable.host)
	}
	return nil, errors.New("no host is left")
}
