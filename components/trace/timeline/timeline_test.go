package timeline

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/mca/mca/framework/trace/tracetest"
)

func TestConformanceWithinTheLimit(t *testing.T) {
	path := t.TempDir() + "/timeline.json"
	tracetest.Run(t, Component, "trace_timeline_file="+path, "trace_timeline_limit=64KiB")
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		TraceEvents []struct{ Ph string }
		OtherData   struct {
			Dropped int `json:"dropped_events"`
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	events := file.OtherData.Dropped
	for _, e := range file.TraceEvents {
		if e.Ph == "X" {
			events++
		}
	}
	// The suite's last case has a full batch, and says that one more event was dropped.
	if len(data) > 65<<10 || events != 1<<15+1 {
		t.Errorf("the file has %d bytes, and accounts for %d events", len(data), events)
	}
}
