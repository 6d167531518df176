package main

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestManyRanks(t *testing.T) {
	const ranks, most = 256, 30_000_000
	j := start(t, ranks, "run", "-n", fmt.Sprint(ranks), "ranks", "sum")
	worst := 0
	for _, pid := range j.pids {
		private := 0
		for _, m := range regexp.MustCompile(
			`Private_\w+: +(\d+) kB`).FindAllSubmatch(must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))),
			-1) {
			private += atoi(string(m[1])) << 10
		}
		worst = max(worst, private)
	}
	t.Log("the most private memory of a rank:", worst)
	if worst == 0 || worst > most {
		t.Errorf("a rank has %d bytes of private memory", worst)
	}
	j.stdin.Close()
	j.ends(0, "")
}
