package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/framework/job"
)

// A migration moves a job to other hosts. The new agents are started first, so that a host that cannot be reached
// costs the job nothing. Then the run is asked to stop with a snapshot, which the next run restores.
type migration struct {
	*job.Move
	next   *mapping
	err    error
	cancel context.CancelFunc
	done   chan struct{} // It is closed once next and err are set.
}

func (s *supervisor) beginMigration(ctx context.Context, request *job.Move) {
	inUse := map[string]string{}
	for name, h := range s.agents {
		inUse[name] = h.Hostname
	}
	spec, err := s.spec.Migrate(request.Off, request.Onto, inUse)
	err = cmp.Or(err, s.input.CheckReplayable())
	if err == nil && (s.migration != nil || s.pendingMove != nil) {
		err = errors.New("another migration is under way")
	}
	if err != nil {
		request.Answer("", err)
		return
	}
	m := &migration{Move: request, done: make(chan struct{})}
	s.migration = m
	ctx, m.cancel = context.WithCancel(ctx)
	go func() {
		m.next, m.err = s.connectAndMap(ctx, spec)
		if m.err == nil {
			m.err = s.keeper.StopToMove(ctx)
		}
		close(m.done)
		if m.err != nil {
			s.post(func() {
				if !s.tracker.Ending() && !s.keeper.Progress().Moving {
					s.endMigration(false)
				}
			})
		}
	}()
}

// endMigration returns the next run's mapping if this run has stopped in order to move.
// Otherwise it calls the migration off, and returns nil.
func (s *supervisor) endMigration(stopped bool) *mapping {
	m := s.migration
	s.migration = nil
	m.cancel()
	<-m.done
	if stopped && m.next != nil {
		s.pendingMove, s.policy.Fallback = m.Move, &s.spec
		s.notify("moving off %s; going on with %v", m.Off, m.next)
		return m.next
	}
	m.next.disconnect()
	if m.err == nil || errors.Is(m.err, context.Canceled) {
		m.err = errors.New("its run ended first")
	}
	m.Answer("", fmt.Errorf("the job has not moved: %w", m.err))
	return nil
}

// restoreEnded is called when a run's program has restored, or has failed to.
// It answers the migration that started the run, if one did, and forgets the fallback.
func (l *launcher) restoreEnded(err error) {
	if l.pendingMove != nil {
		l.pendingMove.Answer(l.lastMapping, err)
	}
	l.pendingMove, l.policy.Fallback = nil, nil
}
