package timeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/maphash"

	"github.com/mca/mca/framework/trace"
)

// An encoder writes the Trace Event format into its buffer.
type encoder struct {
	bytes.Buffer
	origin int64
	seed   maphash.Seed
	named  map[[2]int]bool // These threads of these processes have been given their names.
}

// A record is one element of traceEvents. Its times are in microseconds.
type record struct {
	Phase    string  `json:"ph"`
	Name     string  `json:"name"`
	Category string  `json:"cat,omitempty"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Time     float64 `json:"ts"`
	Duration float64 `json:"dur,omitempty"`
	Scope    string  `json:"s,omitempty"`
	Flow     string  `json:"id,omitempty"`
	Binding  string  `json:"bp,omitempty"`
	Args     args    `json:"args,omitzero"`
}

type args struct {
	Name  string `json:"name,omitempty"`
	Order *int   `json:"sort_index,omitempty"`
	Comm  uint64 `json:"comm,omitempty"`
	Peer  *int   `json:"peer,omitempty"`
	Tag   *int   `json:"tag,omitempty"`
	Bytes int    `json:"bytes,omitempty"`
}

func (e *encoder) begin(first *trace.Batch) {
	e.origin, e.seed, e.named = first.Start, maphash.MakeSeed(), map[[2]int]bool{}
	e.WriteString(`{"displayTimeUnit":"ns","traceEvents":[` + "\n")
	e.write(record{Phase: "i", Scope: "g", Name: "Job " + first.Job, Process: process(first), Thread: thread(first, 0)})
}

func (e *encoder) end(dropped uint64) {
	fmt.Fprintf(e, `],"otherData":{"dropped_events":%d}}`+"\n", dropped)
}

func (e *encoder) write(r record) { _ = json.NewEncoder(e).Encode(r) } // Plain data always encodes.

func (e *encoder) add(r record) {
	e.WriteByte(',')
	e.write(r)
}

// Viewers take process 0 and thread 0 for the kernel's, and some want no two processes to share a thread's number.
const (
	regionThreads  = 100 // So many threads of a rank are for regions, and as many again for calls.
	threadsPerRank = 1000
)

func process(b *trace.Batch) int { return b.Rank + 1 }

func thread(b *trace.Batch, index int) int { return process(b)*threadsPerRank + index }

func (e *encoder) time(t int64) float64 { return float64(t-e.origin) / 1e3 }

func (e *encoder) nameRank(b *trace.Batch) {
	name := fmt.Sprintf("rank %d on %s", b.Rank, b.Host)
	e.add(record{Phase: "M", Name: "process_name", Process: process(b), Args: args{Name: name}})
	e.add(record{Phase: "M", Name: "process_sort_index", Process: process(b), Args: args{Order: &b.Rank}})
}

// mark adds an instant. Its scope is g for the job, or p for the rank.
func (e *encoder) mark(b *trace.Batch, at int64, scope, name string) {
	e.add(record{Phase: "i", Scope: scope, Name: name, Process: process(b), Thread: thread(b, 0), Time: e.time(at)})
}

// threadOf returns the thread for an event's track, which it names on first use.
func (e *encoder) threadOf(b *trace.Batch, event trace.Event) int {
	name, id := "calls", thread(b, regionThreads+event.Track)
	if event.Kind == trace.Region {
		name, id = "regions", thread(b, event.Track)
	}
	if !e.named[[2]int{b.Rank, id}] {
		e.named[[2]int{b.Rank, id}] = true
		e.add(record{Phase: "M", Name: "thread_name", Process: process(b), Thread: id, Args: args{Name: name}})
		e.add(record{Phase: "M", Name: "thread_sort_index", Process: process(b), Thread: id, Args: args{Order: &id}})
	}
	return id
}

// shortest is the least length of a span in nanoseconds, which leaves room for an arrow's end inside it.
const shortest = 4

func (e *encoder) span(b *trace.Batch, event trace.Event) {
	end := max(event.End, event.Start+shortest)
	r := record{
		Phase: "X", Name: event.Name, Category: event.Kind.String(), Process: process(b), Thread: e.threadOf(b, event),
		Time: e.time(event.Start), Duration: float64(end-event.Start) / 1e3,
		Args: args{Comm: event.Comm, Peer: optional(event.Peer), Tag: optional(event.Tag), Bytes: event.Bytes},
	}
	e.add(r)
	if event.Sequence == 0 {
		return
	}
	// Both ends of an arrow work out the same id, so neither has to be kept until the other comes.
	arrow := record{Phase: "s", Name: "message", Category: "message", Process: r.Process, Thread: r.Thread}
	from, to, at := b.Rank, event.Peer, event.Start+shortest/2
	if event.Kind == trace.Receive {
		from, to, at = to, from, end-shortest/2
		arrow.Phase, arrow.Binding = "f", "e"
	}
	id := maphash.Comparable(e.seed, [...]uint64{
		uint64(b.Run), uint64(from), uint64(to), event.Comm, uint64(event.Tag), event.Sequence,
	})
	arrow.Flow, arrow.Time = fmt.Sprintf("%#x", id), e.time(at)
	e.add(arrow)
}

func optional(n int) *int {
	if n == trace.None {
		return nil
	}
	return &n
}
