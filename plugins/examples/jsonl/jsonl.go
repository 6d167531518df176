// Package jsonl is a trace component that writes each rank's events to a file, one JSON object to a line.
package jsonl

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/trace"
	"github.com/mca/mca/params"
)

var directory = params.Path(params.Spec{
	Name: "trace_jsonl_dir", Default: "trace", Place: true,
	Help: "The folder in which each rank writes JOB.RANK.jsonl, on its own host. It is made if it is missing.",
})

// Component is the jsonl trace component.
var Component = trace.Component{
	Name:        "jsonl",
	Description: "each rank's events, as lines of JSON",
	Params:      []params.Spec{directory.Spec},
	Open: func(_ context.Context, s framework.Settings) (trace.Module, error) {
		return &module{dir: directory.Get(s.Params)}, nil
	},
}

func init() { trace.Framework.Register(Component) }

type module struct {
	dir     string
	file    *os.File // It is nil until the first batch, so that mca info leaves nothing behind.
	dropped uint64
}

// A line is an event or, with the kind "dropped", says how many events its batch lacks.
type line struct {
	Run      int    `json:"run"`
	Rank     int    `json:"rank"`
	Kind     string `json:"kind"`
	Name     string `json:"name,omitzero"`
	Start    int64  `json:"start,omitzero"`
	End      int64  `json:"end,omitzero"`
	Track    int    `json:"track"`
	Comm     uint64 `json:"comm"`
	Peer     int    `json:"peer"`
	Tag      int    `json:"tag"`
	Bytes    int    `json:"bytes"`
	Sequence uint64 `json:"sequence,omitzero"`
	Count    uint64 `json:"count,omitzero"`
}

func (m *module) Record(_ context.Context, b *trace.Batch) error {
	if m.file == nil {
		if err := m.create(b); err != nil {
			return fmt.Errorf("%w; see %s", err, directory.Name)
		}
	}
	out := bufio.NewWriter(m.file)
	lines := json.NewEncoder(out) // Its only errors are out's, which Flush repeats.
	for _, e := range b.Events {
		_ = lines.Encode(line{
			Run: b.Run, Rank: b.Rank, Kind: e.Kind.String(), Name: e.Name, Start: e.Start, End: e.End, Track: e.Track,
			Comm: e.Comm, Peer: e.Peer, Tag: e.Tag, Bytes: e.Bytes, Sequence: e.Sequence,
		})
	}
	if count := b.Totals.Dropped - m.dropped; count > 0 {
		m.dropped += count
		_ = lines.Encode(line{Run: b.Run, Rank: b.Rank, Kind: "dropped", Peer: trace.None, Tag: trace.None, Count: count})
	}
	return out.Flush() // A rank may be killed after any batch.
}

// create appends, so that the runs of a job which recovers share their files.
func (m *module) create(b *trace.Batch) (err error) {
	if err := os.MkdirAll(filepath.Clean(m.dir), 0o777); err != nil {
		return err
	}
	name := filepath.Join(m.dir, fmt.Sprintf("%s.%d.jsonl", b.Job, b.Rank))
	m.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	return err
}

func (m *module) Close() error {
	file := m.file
	if file == nil {
		return nil
	}
	m.file = nil
	return file.Close()
}
