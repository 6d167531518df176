package stuck

import (
	"slices"
	"strings"
	"testing"

	"github.com/mca/mca/framework/job"
)

func TestFindings(t *testing.T) {
	waits := func(ranks ...int) job.RankStatus { return job.RankStatus{State: "blocked", WaitsFor: ranks} }
	running, finished := job.RankStatus{State: "running"}, job.RankStatus{State: "finished"}
	for _, c := range []struct {
		ranks []job.RankStatus
		want  string
	}{
		{[]job.RankStatus{waits(1), waits(2), running}, ""},
		{[]job.RankStatus{waits(1), waits(0), waits(3), waits(2), running}, "cycle: 0 -> 1 -> 0.*cycle: 2 -> 3 -> 2"},
		{[]job.RankStatus{finished, waits(0)}, "rank 1 waits for rank 0, whose program has returned"},
		{[]job.RankStatus{waits(), waits(0), finished}, "every rank that is left waits"},
	} {
		got := strings.Join(findings(c.ranks, c.ranks), "; ")
		if (got == "") != (c.want == "") || slices.ContainsFunc(strings.Split(c.want, ".*"),
			func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	before, now := []job.RankStatus{waits(1), waits(0)}, []job.RankStatus{waits(1), waits(0)}
	now[0].Messages++
	if findings(before, now) != nil {
		t.Error("ranks that have moved on count as stuck")
	}
}
