package slurm

import (
	"fmt"
	"testing"
)

func TestParseNodes(t *testing.T) {
	for _, c := range [][3]string{
		{"n1", "4", "[{n1 4}] <nil>"},
		{"n[08-10],gpu1", "2(x3),1", "[{n08 2} {n09 2} {n10 2} {gpu1 1}] <nil>"},
		{"r[1-2]n[1,3]", "1,2(x2),3", "[{r1n1 1} {r1n3 2} {r2n1 2} {r2n3 3}] <nil>"},
		{"n[1-3]", "2(x2)", "[] SLURM_TASKS_PER_NODE=2(x2) does not fit the nodes n[1-3]"},
	} {
		if got := fmt.Sprint(parseNodes(c[0], c[1])); got != c[2] {
			t.Errorf("%s with %s gives %s", c[0], c[1], got)
		}
	}
}

func FuzzNodes(f *testing.F) {
	f.Add("a,n[01-03,7]x[1-2]", "2(x8),1")
	f.Add("n[1-999999999]", "1(x999999)")
	f.Fuzz(func(t *testing.T, list, tasks string) {
		nodes, _ := parseNodes(list, tasks)
		for _, n := range nodes {
			if n.Name == "" || n.Slots < 0 {
				t.Fatalf("%+v was accepted", n)
			}
		}
	})
}
