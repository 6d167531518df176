package launcher

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/framework/job"
	"github.com/mca/mca/params"
)

// A move is a migration under way. The new agents are started first, so that a
// host that cannot be reached costs the job nothing. Then the run is asked to stop.
type move struct {
	*job.Move
	next   *layout
	err    error
	cancel context.CancelFunc
	done   chan struct{} // closed when next and err are set
}

func (s *supervisor) beginMove(ctx context.Context, request *job.Move) {
	w, err := s.moved(request)
	if err == nil && (s.move != nil || s.arriving != nil) {
		err = errors.New("another migration is under way")
	}
	if err != nil {
		request.Answer("", err)
		return
	}
	m := &move{Move: request, done: make(chan struct{})}
	s.move = m
	ctx, m.cancel = context.WithCancel(ctx)
	go func() {
		if m.next, m.err = s.arrange(ctx, w); m.err == nil {
			m.err = s.keeper.StopToMove(ctx)
		}
		if close(m.done); m.err != nil {
			s.post(func() {
				if !s.ending && !s.keeper.Progress().Moving {
					s.depart(s, false)
				}
			})
		}
	}()
}

// moved returns the wish that a request amounts to.
func (s *supervisor) moved(request *job.Move) (wish, error) {
	off := slices.IndexFunc(s.hosts, s.called(request.Off))
	if off < 0 {
		return wish{}, params.Errorf("the job has no host %s; it runs on %s", request.Off, strings.Join(slices.Sorted(maps.Keys(s.agents)), ", "))
	}
	w := s.without(s.hosts[off].Name)
	if request.Onto == "" {
		if len(w.hosts) == 0 {
			return w, params.Errorf("%s is the job's only host; add --onto HOST", request.Off)
		}
		return w, s.input.spent()
	}
	onto, err := placement.ParseFlag("--onto", request.Onto)
	for _, h := range onto {
		if s.called(h.Name)(s.hosts[off]) {
			return w, params.Errorf("--off and --onto are the same host")
		}
		if h.Slots == 0 {
			h.Slots = max(1, s.hosts[off].Slots/len(onto))
		}
		known := slices.IndexFunc(w.hosts, s.called(h.Name))
		switch {
		case known < 0:
			w.hosts = slices.Insert(w.hosts, min(off, len(w.hosts)), h)
		case s.agents[w.hosts[known].Name] == nil: // a spare, which takes the other's place
			h = w.hosts[known]
			w.hosts = slices.Insert(slices.Delete(w.hosts, known, known+1), min(off, len(w.hosts)-1), h)
		default:
			w.hosts[known].Slots += h.Slots
		}
	}
	return w, errors.Join(err, s.input.spent())
}

// called matches a host by the name that the job was given, or the one that mca ps shows.
func (y *layout) called(name string) func(placement.Host) bool {
	return func(h placement.Host) bool {
		bare := h.Name[strings.IndexByte(h.Name, '@')+1:]
		return strings.EqualFold(name, h.Name) || strings.EqualFold(name, bare) || y.agents[h.Name] != nil && strings.EqualFold(name, y.agents[h.Name].Hostname)
	}
}

// depart ends a run's move. If the run has stopped for it, it returns the next layout.
func (l *launcher) depart(s *supervisor, stopped bool) *layout {
	m := s.move
	s.move = nil
	m.cancel()
	if <-m.done; stopped && m.next != nil {
		l.arriving, l.fallback = m.Move, &s.wish
		l.tell("moving off %s; going on with %v", m.Off, m.next)
		return m.next
	}
	m.next.dismiss()
	if m.err == nil || errors.Is(m.err, context.Canceled) {
		m.err = errors.New("its run ended first")
	}
	m.Answer("", fmt.Errorf("the job has not moved: %w", m.err))
	return nil
}

// arrived ends a run's trial.
func (l *launcher) arrived(err error) {
	if l.arriving != nil {
		l.arriving.Answer(l.where, err)
	}
	l.arriving, l.fallback = nil, nil
}
