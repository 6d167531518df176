package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/framework/job"
)

// A history is what the runs so far mean for the next.
type history struct {
	restarts  int
	fruitless int         // crashes since the last snapshot
	strikes   map[int]int // such crashes, by the snapshot that their runs began at
	saved     bool        // there is a snapshot to go on from
	hostCount int         // that the last run could choose from
	where     string      // the latest run is

	// A run with other hosts or fewer ranks is on trial until its program has
	// restored. If it fails before that, the job falls back to this.
	fallback *wish
	arriving *job.Move // that is answered when the trial is over
}

// sequel returns the layout of the run that follows s, or else the job's result.
func (l *launcher) sequel(ctx context.Context, s *supervisor) (*layout, Result) {
	progress, result, fallback := l.keeper.EndRun(), s.result, l.fallback
	l.Handoff.Settings = append(l.Handoff.Settings, progress.Changes...)
	l.saved = l.saved || progress.From+progress.Saved > 0
	l.Handoff.Saved = l.saved
	if s.move != nil {
		if next := l.depart(s, progress.Moving && !s.last); next != nil {
			return next, result
		}
	}
	switch {
	case progress.Stopped && (result.crash || result.Interrupted || result.Status == 0 || progress.Moving):
		// However its processes ended afterwards, the job has a snapshot and work left to do.
		return nil, Result{Status: statusStopped, Message: "stopped after a snapshot", Interrupted: true}
	case s.last || result.Status == 0 || result.Status == statusStopped:
		return nil, result
	case fallback != nil && (!result.crash || l.arriving != nil):
		l.arrived(fmt.Errorf("the job failed there, and goes on where it was: %s", result.Message))
		l.tell("%s; going back to the job's earlier layout", result.Message)
		return l.again(ctx, result, 0, *fallback, false)
	case !result.crash || l.MaxRestarts == 0:
		return nil, result
	case l.restarts == l.MaxRestarts:
		return nil, l.giveUp(result, fmt.Errorf("--max-restarts %d is used up", l.MaxRestarts))
	}
	l.restarts++
	l.stderr.write(&source{}, []byte(result.Detail))
	result.Detail = ""
	l.tell("%s; restart %d of %d", result.Message, l.restarts, l.MaxRestarts)
	w := s.wish
	for _, h := range s.agents {
		if h.lost {
			w = w.without(h.name)
		}
	}
	l.count(progress, s.hostsFailed)
	return l.again(ctx, result, backOff(l.fruitless), w, s.ranksFit())
}

// count keeps track of crashes that come before any new snapshot. A host's failure is not the snapshot's fault.
func (l *launcher) count(progress job.Progress, hostsFailed bool) {
	if progress.Saved > 0 {
		l.fruitless = 0
	}
	if l.fruitless++; progress.Saved > 0 || progress.From == 0 || hostsFailed {
		return
	}
	if l.strikes == nil {
		l.strikes = map[int]int{}
	}
	if l.strikes[progress.From]++; l.strikes[progress.From] == 2 {
		l.Handoff.Avoid = append(l.Handoff.Avoid, progress.From)
		l.tell("the job has failed twice from snapshot %d, which gives way to the one before it if there is one", progress.From)
	}
}

// backOff is nothing for a job that has got somewhere, and then doubles up to about a minute.
func backOff(fruitless int) time.Duration {
	if fruitless < 2 {
		return 0
	}
	return 100 * time.Millisecond << min(fruitless-2, 9)
}

func (w wish) ranksFit() bool { return w.ranks() <= placement.Slots(w.hosts) }

func (l *launcher) giveUp(cause Result, why error) Result {
	cause.Message += "; giving up: " + why.Error()
	l.keeper.Record(cause.Message)
	return cause
}

// again arranges another run after a pause. With shrink it may have fewer ranks.
func (l *launcher) again(ctx context.Context, cause Result, pause time.Duration, w wish, shrink bool) (next *layout, _ Result) {
	err := l.input.spent()
	result, cut := l.meanwhile(ctx, func(ctx context.Context) {
		select {
		case <-time.After(pause):
			if err == nil {
				next, err = l.makeDo(ctx, w, shrink)
			}
		case <-ctx.Done():
		}
	})
	switch {
	case cut:
		next.dismiss()
		return nil, result
	case err != nil:
		return nil, l.giveUp(cause, err)
	}
	return next, result
}

// makeDo grants a wish as far as the hosts that can still be reached allow.
func (l *launcher) makeDo(ctx context.Context, w wish, shrink bool) (*layout, error) {
	for len(w.hosts) > 0 {
		fitted := w
		_, refused := placement.Map(w.hosts, w.ranks(), false)
		if l.fallback = nil; shrink && len(w.programs) == 1 && !w.ranksFit() && (l.saved || refused != nil) {
			fitted.programs = slices.Clone(w.programs)
			fitted.programs[0].Ranks, l.fallback = placement.Slots(w.hosts), &w
		}
		y, err := l.arrange(ctx, fitted)
		gone, ok := errors.AsType[*unreachable](err)
		if !ok || ctx.Err() != nil {
			if err == nil && len(y.hosts) != l.hostCount {
				l.tell("going on with %v", y)
			}
			return y, err
		}
		l.tell("%v", err)
		w = w.without(gone.host)
	}
	return nil, errors.New("no host is left")
}
