// Package tracetest is the conformance suite for trace components. It checks that a module takes whatever a rank may
// give it, without failing, hanging or changing a batch. It does not check what the module makes of the batches.
package tracetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/trace"
)

// Run checks a component, with parameters given as NAME=VALUE.
func Run(t *testing.T, c trace.Component, params ...string) {
	t.Helper()
	testjob.Test(t, cases(c, params))
}

// Check runs the same cases as Run outside a test. It passes each case's outcome to report.
func Check(ctx context.Context, c trace.Component, report func(name string, err error), params ...string) {
	testjob.Check(ctx, cases(c, params), report)
}

// fullBatch is more events than fit in one message of gRPC's.
const fullBatch = 1 << 15

func cases(c trace.Component, params []string) []testjob.Case {
	life := func(name string, batches func() []trace.Batch) testjob.Case {
		return testjob.Case{Name: name, Check: func(ctx context.Context) error { return live(ctx, c, params, batches) }}
	}
	return []testjob.Case{
		life("NoBatch", func() []trace.Batch { return nil }),
		life("Life", func() []trace.Batch {
			last := batch(2, everyKind("solve"))
			last.Final = true
			return []trace.Batch{batch(0, nil), batch(1, everyKind("solve")), last}
		}),
		life("Killed", func() []trace.Batch { return []trace.Batch{batch(0, nil)} }),
		life("Failed", func() []trace.Batch {
			last := batch(1, everyKind("</script>\"\\\n\x00 é"))
			last.Final, last.Failure = true, "it failed"
			return []trace.Batch{batch(0, nil), last}
		}),
		life("FullBatch", func() []trace.Batch {
			full := batch(1, slices.Repeat(everyKind(fmt.Sprintf("%0256d", 0))[3:4], fullBatch))
			full.Totals.Dropped = 1
			return []trace.Batch{batch(0, nil), full}
		}),
	}
}

// live opens a module, gives it the batches with a snapshot after each, and closes it.
func live(ctx context.Context, c trace.Component, params []string, batches func() []trace.Batch) error {
	modules, _, err := testjob.Open(ctx, trace.Framework, c, params)
	if err != nil || len(modules.Modules) == 0 {
		return errors.Join(errors.New("it does not open"), err)
	}
	module, given := modules.Modules[0].Module, batches()
	err = modules.Enter(ctx, checkpoint.Restart)
	for i := range given {
		err = errors.Join(err, module.Record(ctx, &given[i]),
			modules.Enter(ctx, checkpoint.Checkpoint), modules.Enter(ctx, checkpoint.Continue))
	}
	if !reflect.DeepEqual(given, batches()) {
		err = errors.Join(err, errors.New("it changed a batch, which other modules share"))
	}
	return errors.Join(err, modules.Enter(ctx, checkpoint.Terminate), module.Close(), module.Close())
}

const start = int64(1_700_000_000 * time.Second)

// batch returns rank 0's batch after so many seconds.
func batch(seconds int, events []trace.Event) trace.Batch {
	b := trace.Batch{
		Job: "tracetest", Ranks: 2, Host: "here", Start: start, End: start + int64(seconds)*int64(time.Second),
		Events: events,
	}
	if n := uint64(seconds); n > 0 {
		total := func(name string) []trace.Total { return []trace.Total{{Name: name, Count: n, Time: time.Millisecond}} }
		b.Totals = trace.Totals{
			Waiting: time.Millisecond, Paused: time.Millisecond,
			Calls: total("Send"), Regions: total("solve"), Pauses: total("Snapshot"),
			Peers: []trace.Peer{{Rank: 1, Sent: n, SentBytes: 8 * n, Waiting: time.Millisecond}},
		}
	}
	return b
}

func everyKind(region string) []trace.Event {
	events := []trace.Event{
		{Kind: trace.Call, Name: "Allreduce", Comm: 1<<56 - 2, Peer: trace.None, Tag: trace.None, Bytes: 8},
		{Kind: trace.Send, Name: "Send", Peer: 1, Tag: math.MaxInt32, Bytes: 8, Sequence: 1},
		{Kind: trace.Receive, Name: "Recv", Peer: 1, Track: 1},
		{Kind: trace.Region, Name: region, Peer: trace.None, Tag: trace.None},
		{Kind: trace.Pause, Name: "Snapshot", Peer: trace.None, Tag: trace.None},
	}
	for i := range events {
		events[i].Start = start + int64(i)*1000
		events[i].End = events[i].Start + int64(i)*100
	}
	return events
}
