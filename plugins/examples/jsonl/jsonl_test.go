package jsonl_test

import (
	"os"
	"strings"
	"testing"

	"github.com/mca/mca/framework/trace/tracetest"
	"github.com/mca/mca/plugins/examples/jsonl"
)

func TestConformance(t *testing.T) {
	dir := t.TempDir() + "/new"
	tracetest.Run(t, jsonl.Component, "trace_jsonl_dir="+dir)
	written, err := os.ReadFile(dir + "/tracetest.0.jsonl")
	for _, want := range []string{
		`{"run":0,"rank":0,"kind":"send","name":"Send","start":1700000000000001000,"end":1700000000000001100,` +
			`"track":0,"comm":0,"peer":1,"tag":2147483647,"bytes":8,"sequence":1}`,
		`{"run":0,"rank":0,"kind":"dropped","track":0,"comm":0,"peer":-1,"tag":-1,"bytes":0,"count":1}`,
	} {
		if !strings.Contains(string(written), want+"\n") {
			t.Errorf("no line is %s (%v)", want, err)
		}
	}
}
