package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func goIn(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", args, err, out)
	}
}

// newPlugin has mca write a module outside the tree, and builds it there.
func newPlugin(t *testing.T, framework string) (dir string) {
	dir = t.TempDir() + "/module"
	mca(t, 0, "go build", "plugin", "new", framework, "mine", dir)
	goIn(t, dir, "build")
	return dir
}

func TestNewPluginsPassAsTheyAre(t *testing.T) {
	for _, framework := range []string{"bootstrap", "oob", "btl", "memory", "store"} {
		dir := newPlugin(t, framework)
		goIn(t, dir, "test", "-vet=off", "./component")
		mca(t, 0, "^(ok .*\n)+$", "plugin", "check", dir+"/mca-"+framework+"-mine")
	}
}

func TestHeatOverAPluginFromOutside(t *testing.T) {
	module, dir := newPlugin(t, "btl"), t.TempDir()+"/ckpt"
	t.Setenv("MCA_PARAM_plugin_path", module)
	heat := []string{"heat", "-size", "64", "-steps", "800000"}
	want := regexp.MustCompile(`checksum \w+`).FindString(mca(t, 0, "checksum", append([]string{"run", "-n", "1"},
		heat...)...))

	j := start(t, 0, append([]string{"run", "-n", "2", "--param", "btl=mine", "--param", "btl_mine_prefix=x",
		"--param", "checkpoint_dir=" + dir}, heat...)...)
	if line := must(j.stdout.ReadString('\n')); !strings.Contains(line, "over btl mine") {
		t.Fatal(line)
	}
	mca(t, 0, "reopened", "checkpoint", "--reopen", dir)
	mca(t, 0, "reopened", "reconfigure", "--param", "btl=tcp", dir)
	mca(t, 0, "reopened", "reconfigure", "--param", "btl=shm,mine", "--param", "btl_mine_priority=99", dir)
	mca(t, 0, "has stopped", "checkpoint", "--stop", dir)
	j.ends(75, stoppedLine)
	mca(t, 75, "(?s)over btl mine.*restarted at step", "restart", "--param", "checkpoint_stop_after=100ms", dir)
	mca(t, 0, want, "restart", "-n", "1", "--param", "checkpoint_stop_after=0", dir)

	// Now the same component is compiled in.
	if err := os.CopyFS(module+"/heat", os.DirFS("../../docs/examples/heat")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(module+"/heat/mine.go",
		[]byte("package main\nimport _ \"example.com/mca-btl-mine/component\""), 0o600); err != nil {
		t.Fatal(err)
	}
	goIn(t, module+"/heat", "build")
	t.Setenv("MCA_PARAM_plugin_path", t.TempDir())
	mca(t, 0, "over btl mine", "run", "-n", "2", "--param", "btl=mine", "--param", "btl_mine_prefix=y",
		module+"/heat/heat", "-steps", "9")
}

func overPlugin(t *testing.T, name string, flags ...string) *job {
	return start(t, 2, append(append([]string{"run", "-n", "2", "--param", "plugin_path=" + pluginDir,
		"--param", "btl=" + name}, flags...), "ranks", "count")...)
}

func TestPluginThatCrashesOrFreezes(t *testing.T) {
	for _, name := range []string{"unix", "tls"} {
		for signal, what := range map[syscall.Signal]string{syscall.SIGKILL: "crashed", syscall.SIGSTOP: "is frozen"} {
			j := overPlugin(t, name, "--param", "plugin_timeout=2s")
			j.pids[2] = children(j.pids[1])[0]
			gone := j.watch()
			kill(t, j.pids[2], signal)
			j.ends(1, fmt.Sprintf(`mca: rank 1 .* failed: plugin .*/mca-btl-%s %s.*run without it.*\n`, name, what))
			gone()
		}
	}
}

func TestNoPluginOutlivesItsRank(t *testing.T) {
	tmp := must(os.MkdirTemp("/tmp", "mca"))
	defer os.RemoveAll(tmp)
	j := overPlugin(t, "tls", "-x", "TMPDIR="+tmp)
	for rank := range 2 {
		j.pids[2+rank] = children(j.pids[rank])[0]
	}
	gone := j.watch()
	kill(t, j.pids[3], syscall.SIGSTOP) // A stopped rank cannot end itself.
	kill(t, j.pids[1], syscall.SIGKILL)
	gone()
	if left := must(os.ReadDir(tmp)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestSignalToEveryProcessWithAStorePlugin(t *testing.T) {
	t.Setenv("MCA_PARAM_plugin_path", newPlugin(t, "store"))
	t.Setenv("MCA_PARAM_store", "mine")
	j, dir := counting(t)
	everyone := []int{procField(j.pids[0], "PPid"), j.Process.Pid}
	for _, pid := range j.pids {
		everyone = append(append(children(pid), pid), everyone...)
	}
	if len(everyone) != 8 {
		t.Fatalf("the job has processes %v", everyone)
	}
	for _, pid := range everyone {
		_ = syscall.Kill(pid, syscall.SIGTERM) // The process may have stopped already.
	}
	j.ends(75, stoppedLine)
	mca(t, 0, "restored true", "restart", dir)
}

// The job runs until the end of stdin, so it also shows that no plugin has taken that.
func TestToolReachesAJobOverAnOOBPlugin(t *testing.T) {
	j := overPlugin(t, "unix", "--param", "oob=tls")
	id := strings.Fields(strings.Split(mca(t, 0, "ranks count", "ps"), "\n")[1])[0]
	mca(t, 0, `(?m)^1 .* (running|blocked) `, "ps", id)
	mca(t, 0, "(?s)waiting for the ranks.*reopened", "reconfigure", "--param", "btl=tls", id)
	j.stdin.Close()
	if out := j.ends(0, ""); out != "over tls restored false\n" {
		t.Error(out)
	}
}
