// Package timeline is the trace component that writes a job's events to one file, in the Trace Event format that
// Perfetto opens. Each rank is a process there, and each of its tracks a thread.
package timeline

import (
	"context"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/trace"
	"github.com/mca/mca/params"
)

var (
	file = params.Path(params.Spec{
		Name: "trace_timeline_file", Place: true, Help: "File for the timeline. It must be set.",
	})
	limit = params.Size(params.Spec{
		Name: "trace_timeline_limit", Default: "256MiB", Place: true,
		Help: "Size of the file beyond which calls and regions are dropped. Viewers cope badly with larger ones.",
	})
)

// Component is the timeline trace component.
var Component = trace.Component{
	Name:        "timeline",
	Description: "writes the job's calls to one file for Perfetto",
	Params:      []params.Spec{file.Spec, limit.Spec},
	Open:        open,
}

func init() { trace.Framework.Register(Component) }

type module struct {
	path  string
	limit int64
	log   hclog.Logger

	file    *os.File
	length  int64 // The file's events end here, and its trailer begins.
	encoder encoder
	run     int
	ranks   map[int]uint64 // It has each rank of this run, and the events that it has dropped.
	dropped uint64         // It counts those of all runs.
	cut     uint64         // It counts the events that came after the limit was reached.
}

func open(_ context.Context, s framework.Settings) (trace.Module, error) {
	return &module{path: file.Get(s.Params), limit: int64(limit.Get(s.Params)), log: s.Log, ranks: map[int]uint64{}}, nil
}

func (*module) Scope() trace.Scope { return trace.Scope{WholeJob: true} }

func (m *module) Record(_ context.Context, b *trace.Batch) (err error) {
	if m.file == nil {
		if m.path == "" {
			return params.Errorf("it needs a file; add --param %s=FILE", file.Name)
		}
		if m.file, err = os.Create(m.path); err != nil {
			return fmt.Errorf("cannot write the timeline: %w", err)
		}
		m.run = b.Run
		m.encoder.begin(b)
	}
	m.encode(b)
	// Each write ends the JSON, and the next overwrites that end. So the file is whole even if its writer is killed.
	events := m.encoder.Len()
	m.encoder.end(m.dropped + m.cut)
	defer m.encoder.Reset()
	if _, err := m.file.WriteAt(m.encoder.Bytes(), m.length); err != nil {
		m.mend()
		return fmt.Errorf("cannot write the timeline: %w", err)
	}
	m.length += int64(events)
	return nil
}

// mend tries to keep what a full disk has left.
func (m *module) mend() {
	m.encoder.Reset()
	m.encoder.end(m.dropped + m.cut)
	if m.length > 0 && m.file.Truncate(m.length) == nil {
		_, _ = m.file.WriteAt(m.encoder.Bytes(), m.length) // The first error is the one to report.
	}
}

func (m *module) encode(b *trace.Batch) {
	e := &m.encoder
	if b.Run != m.run {
		m.run = b.Run
		clear(m.ranks)
		e.mark(b, b.Start, "g", fmt.Sprint("Restart ", b.Run))
	}
	before, known := m.ranks[b.Rank]
	if !known {
		e.nameRank(b)
	}
	for _, event := range b.Events {
		if m.length+int64(e.Len()) < m.limit || event.Kind == trace.Pause {
			e.span(b, event)
		} else {
			m.cut++
		}
	}
	if n := b.Totals.Dropped - before; n > 0 && m.length < m.limit {
		e.mark(b, b.End, "p", fmt.Sprintf("Dropped %d events", n))
	}
	m.ranks[b.Rank], m.dropped = b.Totals.Dropped, m.dropped+b.Totals.Dropped-before
	if b.Final && b.Failure != "" {
		e.mark(b, b.End, "p", "Failed: "+b.Failure)
	}
}

func (m *module) Close() error {
	if m.file == nil {
		return nil
	}
	if m.dropped > 0 {
		m.log.Warn("the timeline lacks events that came faster than they could be written", "dropped", m.dropped)
	}
	if m.cut > 0 {
		m.log.Warn("the timeline lacks its last events; raise "+limit.Name+" to keep them", "dropped", m.cut)
	}
	err := m.file.Close()
	m.file = nil
	return err
}
