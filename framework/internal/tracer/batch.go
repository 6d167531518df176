package tracer

import (
	"maps"
	"slices"
	"time"

	"github.com/mca/mca/framework/trace"
)

// fill gives b the totals so far and the events since the last time. The Recorder takes b's old events for their room.
func (r *Recorder) fill(b *trace.Batch) {
	r.mu.Lock()
	now := r.account()
	duration := r.clock.scale(now)
	b.Events, r.events = r.events, b.Events[:0]
	b.Totals = r.totals(duration)
	b.Start = r.clock.origin.UnixNano()
	r.mu.Unlock()

	b.End = b.Start + int64(duration(now))
	shift(b.Events, b.Start)
}

func shift(events []trace.Event, by int64) {
	for i := range events {
		events[i].Start += by
		events[i].End += by
	}
}

func (r *Recorder) totals(duration func(ticks) time.Duration) trace.Totals {
	export := func(name string, t *total) trace.Total {
		return trace.Total{Name: name, Count: t.count, Bytes: t.bytes, Time: duration(t.time)}
	}
	byName := func(totals map[string]*total) (all []trace.Total) {
		for _, name := range slices.Sorted(maps.Keys(totals)) {
			all = append(all, export(name, totals[name]))
		}
		return all
	}
	t := trace.Totals{
		Waiting: duration(r.waiting), Paused: duration(r.paused), Dropped: r.dropped,
		Regions: byName(r.regions), Pauses: byName(r.pauses),
	}
	for call := range r.calls {
		if r.calls[call].count > 0 {
			t.Calls = append(t.Calls, export(callNames[call], &r.calls[call]))
		}
	}
	for rank, p := range r.peers {
		if p != nil {
			p.Rank, p.Waiting = rank, duration(p.waiting)
			t.Peers = append(t.Peers, p.Peer)
		}
	}
	return t
}
