package tracer

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/trace"
	"github.com/mca/mca/params"
)

// Programs and launchers of different releases exchange the next three types, so their field names must stay.

// A message goes from a rank to the collector. Only the first has a Hello.
type message struct {
	Hello *hello
	Batch trace.Batch
}

// A hello says what the collector is to open, and how the rank's clock stands to the collector's.
type hello struct {
	Components []string
	Params     map[string]string
	Place      int // It is the same for ranks that share a host.
	Offset     offset
}

// An answer goes from the collector to a rank that asks.
type answer struct {
	Clock    int64 // It is a Unix time in nanoseconds.
	Declined bool  // The collector lacks a component.
	Err      string
}

// An offset bounds the nanoseconds by which the collector's clock is ahead of a host's.
type offset struct{ Low, High int64 }

func (o offset) narrow(other offset) offset {
	return offset{max(o.Low, other.Low), min(o.High, other.High)}
}

// estimate leaves a clock alone unless it is known to be wrong, since NTP does better than a few round trips.
func (o offset) estimate() int64 {
	if o.Low <= 0 && o.High >= 0 {
		return 0
	}
	return o.Low + (o.High-o.Low)/2
}

func newHello(components []string, set *params.Set, place int) *hello {
	h := &hello{Components: components, Params: map[string]string{}, Place: place}
	for _, e := range set.Entries() {
		for _, name := range components {
			if strings.HasPrefix(e.Name, trace.Framework.Name+"_"+name+"_") {
				h.Params[e.Name] = e.Value
			}
		}
	}
	return h
}

// A Link leads from a rank to a Collector.
type Link interface {
	// Send passes data to Collector.Take. It blocks while the collector is behind.
	Send(ctx context.Context, data []byte) error
	// Ask returns Collector.Answer, or bootstrap.ErrNotFound if there is no collector at the other end.
	Ask(ctx context.Context) ([]byte, error)
}

const (
	clockProbes      = 8
	eventsPerMessage = 2048 // It bounds what the collector holds for each rank.
)

// An uplink is a rank's way to the job's collector.
type uplink struct {
	link    Link // It is nil if no module wants the whole job.
	events  bool // A module there wants events.
	dropped uint64
}

func (u *uplink) connect(ctx context.Context, links []Link, h *hello, first *trace.Batch) (err error) {
	for _, u.link = range links {
		if err = u.greet(ctx, h, first); !errors.Is(err, bootstrap.ErrNotFound) {
			break
		}
	}
	return err
}

func (u *uplink) greet(ctx context.Context, h *hello, first *trace.Batch) error {
	h.Offset = offset{math.MinInt64, math.MaxInt64}
	for range clockProbes { // The collector reads its clock between the question and the answer.
		asked := time.Now().UnixNano()
		a, err := u.ask(ctx)
		if err != nil {
			return err
		}
		h.Offset = h.Offset.narrow(offset{a.Clock - time.Now().UnixNano(), a.Clock - asked})
	}
	if err := u.post(ctx, message{h, *first}); err != nil {
		return err
	}
	_, err := u.ask(ctx)
	return err
}

func (u *uplink) ask(ctx context.Context) (a answer, err error) {
	data, err := u.link.Ask(ctx)
	if err == nil {
		a, err = codec.Decode[answer](data)
	}
	switch {
	case a.Declined:
		return a, bootstrap.ErrNotFound
	case a.Err != "":
		return a, params.Errorf("%s", a.Err)
	}
	return a, err
}

func (u *uplink) post(ctx context.Context, m message) error {
	data, err := codec.Encode(&m)
	if err != nil {
		return err
	}
	return u.link.Send(ctx, data)
}

// send passes a batch on in pieces. A link fails while the oob reopens, and then the events count as dropped.
func (u *uplink) send(ctx context.Context, b trace.Batch) {
	if !u.events {
		b.Events = nil
	}
	for more := u.link != nil; more; more = len(b.Events) > 0 {
		piece, n := b, min(len(b.Events), eventsPerMessage)
		piece.Events, b.Events = b.Events[:n], b.Events[n:]
		piece.Final = b.Final && len(b.Events) == 0
		piece.Totals.Dropped += u.dropped
		if u.post(ctx, message{Batch: piece}) != nil {
			u.dropped += uint64(n + len(b.Events))
			return
		}
	}
}
