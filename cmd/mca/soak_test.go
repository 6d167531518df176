package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// make soak sets the length. Without it there are only enough rounds to keep the test working.
func TestSoak(t *testing.T) {
	length, dir := must(time.ParseDuration(cmp.Or(os.Getenv("MCA_TEST_SOAK"), "0"))), t.TempDir()
	j := start(t, 4, "run", "-n", "4", "--param", "checkpoint_dir="+dir, "--param", "checkpoint_interval=500ms",
		"--param", "plugin_path="+pluginDir, "ranks", "soak")
	processes := map[string]int{"launcher": j.Process.Pid, "agent": procField(j.pids[0], "PPid")}
	for rank, pid := range j.pids {
		processes[fmt.Sprint("rank ", rank)] = pid
	}
	series, rounds, steps := map[string][]int{}, 0, 0
	note := func(who, what string, n int) { series[who+": "+what] = append(series[who+": "+what], n) }
	for begun := time.Now(); rounds < 3 || time.Since(begun) < length; rounds++ {
		for _, change := range [][2]string{{"tcp", "tcp"}, {"tls", "unix"}, {"shm,tcp", "unix,tcp"}} {
			mca(t, 0, "reopened", "reconfigure", "--param", "btl="+change[0], "--param", "oob="+change[1], dir)
			mca(t, 0, "is durable", "checkpoint", dir)
			mca(t, 0, "RANK", "ps", dir)
		}
		must(fmt.Fprintln(j.stdin))
		for range j.pids {
			var rank, heap, goroutines int
			if _, err := fmt.Fscanf(j.stdout, "holds %d %d %d %d\n", &rank, &heap, &goroutines, &steps); err != nil {
				t.Fatal(err, &j.stderr)
			}
			note(fmt.Sprint("rank ", rank), "heap, KiB", heap)
			note(fmt.Sprint("rank ", rank), "goroutines", goroutines)
		}
		for who, pid := range processes {
			note(who, "resident, KiB", procField(pid, "RssAnon"))
			note(who, "descriptors", len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)))))
		}
	}
	j.stdin.Close()
	j.ends(0, "")

	// With a leak, even the lowest sample of the last third is above the highest of the first third.
	t.Logf("%d rounds, %d steps", rounds, steps)
	for _, name := range slices.Sorted(maps.Keys(series)) {
		first, last, slack := series[name][:rounds/3], series[name][rounds-rounds/3:], 12
		if strings.HasSuffix(name, "KiB") {
			slack = 1 << 10
		}
		t.Logf("%-26s %6d to %6d at first, %6d to %6d at last", name, slices.Min(first), slices.Max(first),
			slices.Min(last), slices.Max(last))
		if length > 0 && slices.Min(last) > slices.Max(first)+slack {
			t.Error(name, " has grown")
		}
	}
}
