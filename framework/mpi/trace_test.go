package mpi_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/trace"
)

type statsReport struct {
	Ranks []struct {
		State         string
		Sent          int `json:"messages_sent"`
		SentBytes     int `json:"bytes_sent"`
		Received      int `json:"messages_received"`
		ReceivedBytes int `json:"bytes_received"`
	}
	Calls, Regions, Pauses []statsRow
	Traffic                []struct {
		From, To, Messages, Bytes int
		OtherBytes                int `json:"other_bytes"`
	}
}

type statsRow struct {
	Name  string
	Count int
}

func counts(rows []statsRow) map[string]int {
	all := map[string]int{}
	for _, row := range rows {
		all[row.Name] = row.Count
	}
	return all
}

func readJSON[T any](path string) (v T) {
	check(json.Unmarshal(must(os.ReadFile(path)), &v))
	return v
}

func statsTo(path string) string { return " trace_stats_print=false trace_stats_file=" + path + " " }

// everyCall runs on two ranks. Each sends 7 messages with 100,048 bytes, on a communicator that reverses the ranks.
func everyCall(ctx context.Context, w *mpi.Comm) {
	defer mpi.Region(w, "all")()
	c := must(w.Split(ctx, 0, -w.Rank()))
	other, one, two, long := 1-c.Rank(), []int64{0}, []int64{0, 0}, make([]byte, 100_000)

	check(mpi.Send(ctx, c, one, mpi.NoRank, 0))
	check(mpi.Send(ctx, c, one, other, 1))
	must(mpi.Probe[int64](ctx, c, other, 1))
	must(mpi.Recv(ctx, c, one, mpi.AnySource, mpi.AnyTag))
	must(mpi.Sendrecv(ctx, c, one, other, 2, two, other, 2))
	check(mpi.WaitAll(mpi.Isend(ctx, c, long, other, 3), mpi.Irecv(ctx, c, make([]byte, len(long)), other, 3),
		mpi.Issend(ctx, c, one, other, 4), mpi.Irecv(ctx, c, two, mpi.AnySource, 4)))
	twice := mpi.Irecv(ctx, c, two, other, 5)
	check(mpi.Send(ctx, c, one, other, 5))
	must(twice.Wait())
	must(twice.Wait())
	check(mpi.SendView(ctx, c, mpi.Strided(two, 1, 1, 1, 1), other, 6))
	must(mpi.RecvView(ctx, c, mpi.Strided(two, 0, 1, 1, 1), other, 6))
	check(mpi.Send(ctx, c, one, other, 7))
	is(errorOf(mpi.Recv(ctx, c, []byte{0}, other, 7)), mpi.ErrTruncated)

	check(mpi.Alltoall(ctx, c, two, two))                                     // It has 8 bytes for the other.
	check(mpi.AllgathervInto(ctx, c, one, two, []int{1, 1}))                  // So does this,
	check(mpi.WaitAll(mpi.Ibarrier(ctx, c), mpi.Ialltoall(ctx, c, two, two))) // and this,
	g := must(mpi.NewGrid(c, []int{2}, []bool{false}))
	box := must(g.Box(1, 4))
	check(mpi.ExchangeHalo(ctx, g, make([]int64, box.Len()), box)) // and this,
	window := must(mpi.NewWindow(ctx, c, two))
	check(window.Put(ctx, one, other, 0)) // and this.
	check(window.Fence(ctx))
	check(window.Close(ctx))
}

func TestStatsAreExact(t *testing.T) {
	for _, settings := range []string{"btl=shm", "btl=tcp"} {
		path := t.TempDir() + "/report.json"
		job(t, 2, "trace=stats"+statsTo(path)+settings, everyCall)
		r := readJSON[statsReport](path)
		equal(fmt.Sprint(r.Ranks), "[{returned 7 100048 7 100048} {returned 7 100048 7 100048}]")
		equal(fmt.Sprint(r.Traffic), "[{0 1 7 100048 40} {1 0 7 100048 40}]")
		equal(fmt.Sprint(counts(r.Calls)), "map[Allgatherv:2 Alltoall:2 Announce:2 CloseWindow:2 Dup:2 ExchangeHalo:2 "+
			"Fence:2 Ialltoall:2 Ibarrier:2 Irecv:6 Isend:2 Issend:2 Probe:2 Put:2 Recv:6 Send:8 Sendrecv:2 Split:2 Wait:14]")
		equal(counts(r.Regions)["all"], 2)
	}
}

// A Recv that names its source and tag takes a path of its own.
func TestStatsCountAPlainRecv(t *testing.T) {
	path := t.TempDir() + "/report.json"
	job(t, 3, "trace=stats"+statsTo(path), func(ctx context.Context, w *mpi.Comm) {
		reversed := must(w.Split(ctx, 0, -w.Rank()))
		switch w.Rank() {
		case 0:
			check(mpi.Send(ctx, reversed, []int64{1, 2}, 0, 0))
		case 2:
			must(mpi.Recv(ctx, reversed, make([]int64, 3), 2, 0))
		}
	})
	r := readJSON[statsReport](path)
	equal(fmt.Sprint(r.Ranks), "[{returned 1 16 0 0} {returned 0 0 0 0} {returned 0 0 1 16}]")
	equal(fmt.Sprint(r.Traffic), "[{0 2 1 16 0} {2 0 0 0 0}]") // The second has the receiver's wait.
	equal(counts(r.Calls)["Recv"], 1)
	type waits struct {
		Traffic []struct {
			Seconds float64 `json:"seconds_waiting"`
		}
	}
	equal(readJSON[waits](path).Traffic[1].Seconds > 0, true)
}

type timeline struct {
	TraceEvents []struct {
		Ph, Name, ID string
		Pid          int
		Ts           float64
	}
}

// arrows returns how many arrows have both ends, and how many have one. Each must lead forward to another rank.
func (l timeline) arrows() (whole, loose int) {
	ends := map[string]int{}
	for i, e := range l.TraceEvents {
		if j, seen := ends[e.ID]; seen {
			s, f := l.TraceEvents[j], e
			if s.Ph == "f" {
				s, f = f, s
			}
			equal(s.Ph+f.Ph, "sf")
			equal(s.Ts < f.Ts && s.Pid != f.Pid, true)
			whole++
			delete(ends, e.ID)
		} else if e.ID != "" {
			ends[e.ID] = i
		}
	}
	return whole, len(ends)
}

func TestTimelineHasAnArrowForEachMessage(t *testing.T) {
	path := t.TempDir() + "/timeline.json"
	settings := "net_if_include=lo trace=timeline trace_timeline_file=" + path
	check(jobOn(t, []string{"a", "b"}, io.Discard, settings, everyCall))
	whole, loose := readJSON[timeline](path).arrows()
	equal([]int{whole, loose}, []int{14, 0})
}

func TestRestoredMessageTakesNoArrow(t *testing.T) {
	dir := t.TempDir()
	program := func(ctx context.Context, w *mpi.Comm) {
		x, other := 0, 1-w.Rank()
		if !must(mpi.Protect(ctx, w, checkpoint.Replicated("x", &x))) {
			check(mpi.Send(ctx, w, []int{1}, other, 0))
			check(mpi.Checkpoint(ctx, w))
			panic("no luck")
		}
		must(mpi.Recv(ctx, w, []int{0}, other, 0))
		check(mpi.Send(ctx, w, []int{2}, other, 0))
		must(mpi.Recv(ctx, w, []int{0}, other, 0))
	}
	settings := "trace=stats,timeline trace_timeline_file=" + dir + "/t.json checkpoint_dir=" + dir + "/ckpt" +
		statsTo(dir+"/r.json")
	fails(jobOn(t, testjob.OneHost(2), io.Discard, settings, program), "no luck")
	equal(readJSON[statsReport](dir + "/r.json").Ranks[0].State, "failed")

	job(t, 2, settings+"checkpoint_resume=true", program)
	equal(counts(readJSON[statsReport](dir+"/r.json").Pauses), map[string]int{"Restore": 2})
	whole, loose := readJSON[timeline](dir + "/t.json").arrows()
	equal([]int{whole, loose}, []int{2, 0})
}

// onBatch is what the trace component hook does with each batch.
var onBatch func(*trace.Batch) error

type hook struct{}

func (hook) Record(_ context.Context, b *trace.Batch) error { return onBatch(b) }
func (hook) Close() error                                   { return nil }

func init() {
	trace.Framework.Register(trace.Component{
		Name: "hook", Open: func(context.Context, framework.Settings) (trace.Module, error) { return hook{}, nil },
	})
}

func TestStalledModuleLosesEventsButNoCounts(t *testing.T) {
	const calls = 100_000
	var events int
	var last trace.Totals
	done := make(chan struct{})
	onBatch = func(b *trace.Batch) error {
		if len(b.Events) > 0 {
			<-done
		}
		events, last = events+len(b.Events), b.Totals
		return nil
	}
	job(t, 1, "trace=hook", func(ctx context.Context, w *mpi.Comm) {
		defer close(done)
		for range calls {
			check(mpi.Barrier(ctx, w))
		}
	})
	equal(last.Calls[0].Count, calls)
	equal(events+int(last.Dropped), calls)
	equal(events <= 2<<15, true) // One batch is with the module, and one is filling.
}

func TestFailingModuleEndsTheJob(t *testing.T) {
	onBatch = func(b *trace.Batch) error {
		if len(b.Events) > 0 {
			return errors.New("no luck")
		}
		return nil
	}
	for _, wait := range []bool{false, true} {
		fails(jobOn(t, testjob.OneHost(1), io.Discard, "trace=hook", func(ctx context.Context, w *mpi.Comm) {
			check(mpi.Barrier(ctx, w))
			if wait {
				<-ctx.Done()
			}
		}), "trace hook: no luck")
	}
}

func TestRegionsAreBounded(t *testing.T) {
	path := t.TempDir() + "/report.json"
	job(t, 1, "trace=stats"+statsTo(path), func(_ context.Context, w *mpi.Comm) {
		mpi.Region(nil, "nowhere")()
		end := mpi.Region(w, "\xff"+strings.Repeat("x", 1000))
		end()
		end()
		for i := range 2023 {
			mpi.Region(w, fmt.Sprint(i))()
		}
	})
	regions := counts(readJSON[statsReport](path).Regions)
	equal([]int{len(regions), regions["(other regions)"], regions["?"+strings.Repeat("x", 255)]}, []int{1025, 1000, 1})
}
