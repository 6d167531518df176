package stats

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/mca/mca/framework/trace"
)

type seconds float64

func secondsOf[T time.Duration | int64](d T) seconds { return seconds(time.Duration(d).Seconds()) }

// A report sums all the runs of a job. Its JSON is a promise.
type report struct {
	Job     string  `json:"job"`
	Elapsed seconds `json:"seconds"`
	// Imbalance is the longest time computing, divided by the mean.
	Imbalance float64 `json:"imbalance"`
	WaitedFor *int    `json:"waited_for"` // It is nil unless one rank stands out.
	// Restarts counts the runs after the first, and Down is the time between runs.
	Restarts int     `json:"restarts"`
	Down     seconds `json:"seconds_between_runs"`
	Dropped  uint64  `json:"dropped_events"`

	Ranks   []rank  `json:"ranks"`
	Calls   []*row  `json:"calls"` // Here and in the next two, the costliest comes first.
	Regions []*row  `json:"regions"`
	Pauses  []*row  `json:"pauses"`
	Traffic []*flow `json:"traffic"`

	typical seconds // It is the median of the computing of all ranks but the slowest.
}

// The states in which a rank's last run can leave it.
const (
	returned = "returned"
	failed   = "failed"
	lost     = "lost" // It sent no last batch, so its figures end early.
)

type rank struct {
	Rank    int    `json:"rank"`
	Host    string `json:"host"`
	State   string `json:"state"`
	Failure string `json:"failure,omitempty"`

	Computing seconds `json:"seconds_computing"`
	Waiting   seconds `json:"seconds_waiting"`
	Paused    seconds `json:"seconds_paused"`
	Idle      seconds `json:"seconds_idle"` // Its program had ended, and others had not.
	// WaitedFor is the peer of the point-to-point and one-sided calls that took longest, if it made any.
	WaitedFor *int `json:"waited_for"`

	Sent          uint64 `json:"messages_sent"`
	SentBytes     uint64 `json:"bytes_sent"`
	Received      uint64 `json:"messages_received"`
	ReceivedBytes uint64 `json:"bytes_received"`
}

// A row sums one name over the ranks.
type row struct {
	Name    string  `json:"name"`
	Count   uint64  `json:"count"`
	Bytes   uint64  `json:"bytes"`
	Time    seconds `json:"seconds"`
	Longest seconds `json:"max_seconds"` // It is the most that one rank spent.
	On      int     `json:"max_rank"`
	Most    uint64  `json:"max_count"` // It is the highest count of one rank.
}

// A flow is what one rank sent to another, and how long it waited for that one.
type flow struct {
	From       int     `json:"from"`
	To         int     `json:"to"`
	Messages   uint64  `json:"messages"`
	Bytes      uint64  `json:"bytes"`
	OtherBytes uint64  `json:"other_bytes"`
	Waiting    seconds `json:"seconds_waiting"`
}

// newReport takes each rank's last batch of each run. At least one run has some.
func newReport(runs []map[int]trace.Batch) *report {
	r := &report{Restarts: len(runs) - 1}
	var all []trace.Batch
	var began, ended int64
	for _, run := range runs {
		if len(run) == 0 {
			continue
		}
		start, end := int64(math.MaxInt64), int64(0)
		for _, b := range run {
			start, end = min(start, b.Start), max(end, b.End)
		}
		if began == 0 {
			began = start
		} else {
			r.Down += secondsOf(start - ended)
		}
		ended = end
		for _, number := range slices.Sorted(maps.Keys(run)) {
			all = append(all, run[number])
			r.addRank(run[number], end)
		}
	}
	r.Elapsed = secondsOf(ended - began)
	r.Calls = sumRows(all, func(t trace.Totals) []trace.Total { return t.Calls })
	r.Regions = sumRows(all, func(t trace.Totals) []trace.Total { return t.Regions })
	r.Pauses = sumRows(all, func(t trace.Totals) []trace.Total { return t.Pauses })
	r.sumTraffic(all)
	r.findSlowest()
	return r
}

func (r *report) addRank(b trace.Batch, runEnd int64) {
	r.Job, r.Dropped = b.Job, r.Dropped+b.Totals.Dropped
	for len(r.Ranks) < b.Ranks {
		r.Ranks = append(r.Ranks, rank{Rank: len(r.Ranks), State: lost})
	}
	k, t := &r.Ranks[b.Rank], b.Totals
	k.Host, k.State, k.Failure = b.Host, lost, b.Failure
	if b.Final {
		k.State, k.Idle = returned, k.Idle+secondsOf(runEnd-b.End)
	}
	if b.Failure != "" {
		k.State = failed
	}
	k.Computing += secondsOf(max(time.Duration(b.End-b.Start)-t.Waiting-t.Paused, 0))
	k.Waiting, k.Paused = k.Waiting+secondsOf(t.Waiting), k.Paused+secondsOf(t.Paused)
	for _, p := range t.Peers {
		k.Sent, k.SentBytes = k.Sent+p.Sent, k.SentBytes+p.SentBytes
		k.Received, k.ReceivedBytes = k.Received+p.Received, k.ReceivedBytes+p.ReceivedBytes
	}
}

func sumRows(batches []trace.Batch, pick func(trace.Totals) []trace.Total) []*row {
	type key struct {
		name string
		rank int
	}
	rows, ofRank := map[string]*row{}, map[key]trace.Total{}
	for _, b := range batches {
		for _, t := range pick(b.Totals) {
			w := cmp.Or(rows[t.Name], &row{Name: t.Name})
			own := ofRank[key{t.Name, b.Rank}]
			own.Count, own.Time = own.Count+t.Count, own.Time+t.Time
			rows[t.Name], ofRank[key{t.Name, b.Rank}] = w, own

			w.Count, w.Bytes, w.Time = w.Count+t.Count, w.Bytes+t.Bytes, w.Time+secondsOf(t.Time)
			w.Most = max(w.Most, own.Count)
			if secondsOf(own.Time) > w.Longest {
				w.Longest, w.On = secondsOf(own.Time), b.Rank
			}
		}
	}
	sorted := slices.AppendSeq([]*row{}, maps.Values(rows))
	slices.SortFunc(sorted, func(a, b *row) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
	})
	return sorted
}

func (r *report) sumTraffic(batches []trace.Batch) {
	flows := map[[2]int]*flow{}
	for _, b := range batches {
		for _, p := range b.Totals.Peers {
			f := cmp.Or(flows[[2]int{b.Rank, p.Rank}], &flow{From: b.Rank, To: p.Rank})
			flows[[2]int{b.Rank, p.Rank}] = f
			f.Messages, f.Bytes, f.OtherBytes = f.Messages+p.Sent, f.Bytes+p.SentBytes, f.OtherBytes+p.OtherBytes
			f.Waiting += secondsOf(p.Waiting)
		}
	}
	r.Traffic = slices.AppendSeq([]*flow{}, maps.Values(flows))
	slices.SortFunc(r.Traffic, func(a, b *flow) int { return cmp.Or(a.From-b.From, a.To-b.To) })
	longest := make([]seconds, len(r.Ranks))
	for _, f := range r.Traffic {
		if f.To != f.From && f.Waiting > longest[f.From] { // A wait for its own window's lock names nobody.
			longest[f.From], r.Ranks[f.From].WaitedFor = f.Waiting, &f.To
		}
	}
}

// A rank stands out if it computes for longer than the others by this part of the job's time.
const standsOut = 0.05

// findSlowest goes by computing, and not by who waited for whom. Waits pass along a ring or a tree, so most ranks
// wait for a neighbour that is itself only waiting. The rank at the root of it is the one that waits least.
func (r *report) findSlowest() {
	ranks := slices.SortedFunc(slices.Values(r.Ranks), func(a, b rank) int {
		return cmp.Compare(b.Computing, a.Computing)
	})
	var sum seconds
	for _, k := range ranks {
		sum += k.Computing
	}
	slowest := ranks[0]
	r.Imbalance, r.typical = 1, ranks[len(ranks)/2].Computing
	if sum > 0 {
		r.Imbalance = float64(slowest.Computing/sum) * float64(len(ranks))
	}
	if slowest.Computing-r.typical > standsOut*r.Elapsed {
		r.WaitedFor = &slowest.Rank
	}
}
