package memtrace_test

import (
	"os"
	"strings"
	"testing"

	"github.com/mca/mca/framework/memory/memorytest"
	"github.com/mca/mca/plugins/examples/memtrace"
)

func TestConformanceAndTrace(t *testing.T) {
	path := t.TempDir() + "/trace"
	memorytest.RunSubscriber(t, memtrace.Component, "memory_memtrace_file="+path)
	data, err := os.ReadFile(path)
	trace := string(data)
	mapped := strings.Count(trace, " mapped ")
	if err != nil || mapped == 0 || strings.Count(trace, " released ") != mapped || strings.Contains(trace, "leaked") {
		t.Errorf("%v\n%s", err, trace)
	}
}
