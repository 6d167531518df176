package main

import (
	"fmt"
	"strings"
	"testing"
)

// tryLater starts the command. The function that it returns waits for the command, and has the results of try.
func tryLater(args ...string) func() (string, int) {
	var out string
	var status int
	done := make(chan struct{})
	go func() {
		defer close(done)
		out, status = try(args...)
	}()
	return func() (string, int) {
		<-done
		return out, status
	}
}

// failOn returns a reconfiguration in which one framework fails on one rank, and a pattern for its refusal.
func failOn(framework string, rank int, dir string) (args []string, refusal string) {
	return []string{"reconfigure", "--param", framework + "=picky", "--param", fmt.Sprint("ranks_unlucky=", rank), dir},
		fmt.Sprintf(`goes on with the old ones: .*no luck.* \(on rank %d\)\n`, rank)
}

// With ten ranks the control tree has a root, an inner rank and leaves at two depths.
func TestAReopeningThatFailsOnOneRank(t *testing.T) {
	dir := t.TempDir() + "/ckpt"
	j := start(t, 10, "run", "-n", "10", "--param", "checkpoint_dir="+dir, "ranks", "ring", dir+".end")
	for _, framework := range []string{"oob", "btl", "coll"} {
		for _, rank := range []int{0, 1, 5, 9} {
			args, refusal := failOn(framework, rank, dir)
			look := tryLater("ps", dir)
			mca(t, 1, refusal, args...)
			if out, status := look(); status != 0 || strings.Contains(out, "silent") {
				t.Fatalf("mca ps ended with status %d: %s", status, out)
			}
		}
	}
	j.finishes(dir, "done", "(?s).*")
}

func TestAReconfigurationThatMeetsAStop(t *testing.T) {
	g := startGated(t)
	g.shut("step")
	g.awaitLog("waits at step")
	var tools []*job
	for _, args := range [][]string{{"reconfigure", "--param", "checkpoint_keep=7"}, {"checkpoint", "--stop"}} {
		tool := start(t, 0, append(args, g.dir)...)
		must(tool.stdout.ReadString('\n')) // It says that the job has its request.
		tools = append(tools, tool)
	}
	g.open("step")
	tools[0].ends(1, "mca: the job was stopped meanwhile, so nothing was reopened or applied; .*\n")
	tools[1].ends(0, "")
	g.ends(75, "(?s).*"+stoppedLine)
}

func TestReconfigurationsDoNotPutOffSnapshots(t *testing.T) {
	g := startGated(t, "checkpoint_interval=1s", "checkpoint_verbose=info")
	eventually(t, "a snapshot was taken", func() bool {
		mca(t, 0, "reopened", "reconfigure", "--param", "btl=tcp", g.dir)
		return strings.Contains(g.stderr.String(), "snapshot is durable")
	})
	g.shut("end")
	g.ends(0, "(?s).*")
}
