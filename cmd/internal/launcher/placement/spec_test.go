package placement

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/bootstrap"
)

func newSpec(t *testing.T, list string, ranks ...int) RunSpec {
	t.Helper()
	hosts, err := ParseFlag("--host", list)
	if err != nil {
		t.Fatal(err)
	}
	s := RunSpec{Hosts: hosts}
	for i, n := range ranks {
		s.Programs = append(s.Programs, snapshot.Program{Ranks: n, Argv: []string{fmt.Sprint(i)}})
	}
	return s
}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		hosts  string
		ranks  []int
		byNode bool
		want   string // It has each rank's host and program, or else part of the error.
	}{
		{"a:2,b:1", []int{0}, false, "a0 a0 b0 "},
		{"a:2,b:2", []int{0}, true, "a0 b0 a0 b0 "},
		{"a:2,b:2", []int{0, 2}, false, "a0 a1 b1 "},
		{"a:1", []int{2}, false, "a0 a0 "},
		{"a max_slots=1", []int{2}, false, "max_slots allows 1 ranks, not 2"},
		{"a:1", []int{maxPerHost + 1}, false, "host a would have more than 4096 ranks"},
		{"a:1", []int{bootstrap.MaxRanks, 1}, false, "a job can have"},
	} {
		given := newSpec(t, c.hosts, c.ranks...)
		s, got := given, ""
		places, err := s.Place(c.byNode)
		if err == nil {
			for rank, program := range s.EachRank {
				got += places[rank] + program.Argv[0] + " "
			}
		}
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
		if given.Programs[0].Ranks != c.ranks[0] {
			t.Errorf("%+v: the caller's programs were changed", c)
		}
	}
}

func TestMigrate(t *testing.T) {
	const list = "me@a:4,b:2,spare:3"
	inUse := map[string]string{"me@a": "a.site", "b": "b.site"}
	for _, c := range []struct{ off, onto, want string }{
		{"me@a", "", "[{b 2 0} {spare 3 0}]"},
		{"A", "c", "[{c 4 0} {b 2 0} {spare 3 0}]"},
		{"b.site", "c:5", "[{me@a 4 0} {c 5 0} {spare 3 0}]"},
		{"a", "c,d", "[{d 2 0} {c 2 0} {b 2 0} {spare 3 0}]"},
		{"a", "b.site", "[{b 6 0} {spare 3 0}]"},
		{"a", "spare", "[{spare 3 0} {b 2 0}]"},
		{"a", "a.site", "--off and --onto are the same host"},
		{"x", "c", "the job has no host x; it runs on b, me@a"},
		{"a", "-c", `--onto -c: "-c" is not a host's name or address`},
	} {
		s := newSpec(t, list, 6)
		moved, err := s.Migrate(c.off, c.onto, inUse)
		got := describe(moved.Hosts)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
		if fmt.Sprint(s) != fmt.Sprint(newSpec(t, list, 6)) {
			t.Errorf("%+v: the running job's hosts became %v", c, s.Hosts)
		}
	}
	_, err := newSpec(t, "b:2", 2).Migrate("b", "", inUse)
	if fmt.Sprint(err) != "b is the job's only host; add --onto HOST" {
		t.Errorf("moving off the only host gave %v", err)
	}
}
