package stats

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mca/mca/framework/trace"
	"github.com/mca/mca/framework/trace/tracetest"
)

func TestConformance(t *testing.T) {
	path := t.TempDir() + "/report.HTML"
	tracetest.Run(t, Component, "trace_stats_print=false", "trace_stats_file="+path)
	if page, err := os.ReadFile(path); err != nil || !strings.Contains(string(page), "solve") {
		t.Errorf("the page lacks the region: %v", err)
	}
}

// run returns a run of 100 seconds in which the ranks wait for so many.
func run(start time.Duration, waiting ...time.Duration) map[int]trace.Batch {
	batches := map[int]trace.Batch{}
	for rank, w := range waiting {
		batches[rank] = trace.Batch{
			Rank: rank, Ranks: len(waiting), Host: "h", Final: true,
			Start: int64(start * time.Second), End: int64((start + 100) * time.Second),
			Totals: trace.Totals{Waiting: w * time.Second},
		}
	}
	return batches
}

func TestFindings(t *testing.T) {
	type runs = []map[int]trace.Batch
	for want, given := range map[string]runs{
		"rank 2 (on h), which computed for 1m30s against a typical 30s. The imbalance is 2.00.": {run(1, 70, 70, 10, 70)},
		"waited for rank 1": {run(1, 50, 0)},
		"No rank stands out as slow. The imbalance is 1.00.": {run(1, 20)},
		"No rank stands out as slow. The imbalance is 1.34.": {run(1, 100, 1, 0, 1)}, // A farmer only waits.
		"2 restarts left the job down for 9s":                {run(1, 0, 0, 0), {}, run(110, 0, 0)},
	} {
		if got := newReport(given).text(); !strings.Contains(got, want) {
			t.Errorf("this lacks %q:\n%s", want, got)
		}
	}
}

func TestLongNameKeepsItsEnds(t *testing.T) {
	var out strings.Builder
	printRows(&out, "REGION", []*row{{Name: "a" + strings.Repeat("é", 120) + "z"}})
	if half := strings.Repeat("é", printedName/2-1); !strings.Contains(out.String(), "\na"+half+"…"+half+"z\t") {
		t.Error(&out)
	}
}
