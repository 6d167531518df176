package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mca/mca/components/launch/slurm"
	"github.com/mca/mca/components/launch/ssh"
	"github.com/mca/mca/framework/launch/launchtest"
)

var smallHeat = []string{"heat", "-size", "61", "-steps", "300"}

func checksum(argv ...string) string {
	return regexp.MustCompile(`checksum \w+`).FindString(string(must(exec.Command(argv[0], argv[1:]...).Output())))
}

func TestClusterScripts(t *testing.T) {
	needCluster(t)
	runScripts(t, "testdata/cluster")
}

func TestClusterLaunchConformance(t *testing.T) {
	needCluster(t)
	t.Run("ssh", func(t *testing.T) { launchtest.Run(t, ssh.Component, "n1") })
	t.Setenv("SLURM_JOB_NODELIST", "n[1-2]")
	t.Setenv("SLURM_TASKS_PER_NODE", "1(x2)")
	t.Run("slurm", func(t *testing.T) { launchtest.Run(t, slurm.Component, "n2") })
}

func TestClusterIPv6Only(t *testing.T) {
	hosts := boot(t, "vv", "")
	mca(t, 0, "(?s)over btl tcp.*"+checksum(smallHeat...),
		append([]string{"run", "--host", list(2, hosts...), "--map-by", "node"}, smallHeat...)...)
}

func TestClusterEnv(t *testing.T) {
	hosts := boot(t, "hhh", "")
	for _, n := range []int{2, 3} {
		// Rank 0's name resolves only once the others have started.
		names := filepath.Join(t.TempDir(), "hosts")
		must(0, os.WriteFile(names, nil, 0o644))
		var ranks []*job
		for rank := 2*n - 1; rank >= 0; rank-- {
			ranks = append(ranks, begin(t, 0, hosts[rank/2].command(slices.Concat([]string{
				"unshare", "-m", "sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, names,
				"env", fmt.Sprint("JOB_COMPLETION_INDEX=", rank), fmt.Sprint("MCA_PARAM_bootstrap_env_size=", 2*n),
				"MCA_PARAM_bootstrap_env_address=solver-0.test:7600", "MCA_SECRET=sixteen letters, at least",
				"RES_OPTIONS=timeout:1 attempts:1",
			}, smallHeat)...)))
		}
		must(0, os.WriteFile(names, fmt.Appendf(nil, "192.0.2.%s solver-0.test\n", hosts[0].name[1:]), 0o644))
		var out string
		for _, rank := range ranks {
			out += rank.ends(0, "(.*still waiting.*\n)*")
		}
		if !strings.Contains(out, "over btl shm") || !strings.Contains(out, checksum(smallHeat...)) {
			t.Error(out)
		}
	}
}

func TestClusterBadHosts(t *testing.T) {
	good := boot(t, "hh", "")
	apart := boot(t, "x", "")[0]
	program := must(exec.LookPath("ranks"))
	bare := boot(t, "h", "mount --bind /dev/null "+program)[0]
	noMCA := boot(t, "h", "mount -t tmpfs empty "+filepath.Dir(program))[0]
	other := t.TempDir() + "/mca"
	must(exec.Command("go", "build", "-o", other,
		"-ldflags", "-X github.com/mca/mca/cmd/internal/build.version=v9.9.9", ".").Output())
	older := boot(t, "h", "mount --bind "+other+" "+must(exec.LookPath("mca")))[0]
	for _, c := range []struct {
		host, message string
		status        int
	}{
		{"h99", "cannot start on host h99: .*(No route to host|launch_timeout=4s)", 1},
		{bare.name, "ranks.* \\(on " + bare.name + "\\)", 127},
		{noMCA.name, "cannot start on host " + noMCA.name + ": .*install mca there", 1},
		{older.name, "cannot start on host " + older.name + ": it has mca v9.9.9, and this is ", 1},
		{apart.name, `cannot reach rank 0: cannot connect \(tried .*192\.0\.2\.\d+:\d+: no answer within ` +
			`net_connect_timeout=1s`, 1},
	} {
		mca(t, c.status, "^mca: .*"+c.message+".*\n$", "run", "--host", list(1, good...)+","+c.host+":1",
			"--param", "launch_timeout=4s", "--param", "net_connect_timeout=1s", "ranks", "quiet")
		idle(t, append(good, apart, bare, noMCA, older)...)
	}
}

const briefHeartbeat = "launch_heartbeat=2s"

func TestClusterLostHostEndsTheJob(t *testing.T) {
	for name, lose := range map[string]func(host){
		"dies":    func(h host) { kill(t, h.Process.Pid, syscall.SIGKILL) },
		"cut off": host.cutOff,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts := boot(t, "hhh", "")
			j, _ := lasting(t, 6, "--host", list(2, hosts...), "--param", briefHeartbeat)
			lose(hosts[1])
			j.ends(1, "mca: lost host "+hosts[1].name+": .*\n")
			idle(t, hosts...)
		})
	}
}

func TestClusterCheckpointFromApart(t *testing.T) {
	apart := boot(t, "x", "")[0]
	j, dir := lasting(t, 2, "--host", "n1:1,n2:1")
	if out := string(must(apart.command("mca", "checkpoint",
		dir).Output())); !regexp.MustCompile("(?s)left the request in .*snapshot 1 is durable").MatchString(out) {
		t.Error(out)
	}
	mca(t, 0, `(?m)^1 +n2 `, "ps", dir)
	mca(t, 0, `(?m)^\w{8} +2 .*ckpt +ranks long`, "ps")
	j.finishes(dir, "done on 2 restored false", "")
}

func TestClusterRecovery(t *testing.T) {
	for _, c := range []struct {
		name string
		lost int
		dies bool
	}{{"a host dies", 1, true}, {"a host is cut off", 2, false}, {"rank 0's host is cut off", 0, false}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			hosts := boot(t, "hhh", "")
			lost := hosts[c.lost]
			j, dir := lasting(t, 6, "--host", list(2, hosts...), "--max-restarts", "1", "--param", briefHeartbeat,
				"--param", "checkpoint_interval=20ms")
			mca(t, 0, "is durable", "checkpoint", dir)
			// The frozen old ranks still hold the lock, and will wake in the middle of whatever they were doing.
			frozen := descendants(lost.Process.Pid, "mca", "ranks")
			if c.dies {
				kill(t, lost.Process.Pid, syscall.SIGKILL)
				frozen = nil
			} else {
				lost.cutOff()
			}
			signalAll(frozen, syscall.SIGSTOP)
			j.runs(4)
			mca(t, 0, "is durable", "checkpoint", dir)
			if !c.dies {
				lost.reconnect()
			}
			signalAll(frozen, syscall.SIGCONT)
			idle(t, lost)
			mca(t, 0, "is durable", "checkpoint", dir)
			j.finishes(dir, "done on 4 restored true", "mca: lost host "+lost.name+
				": .*; restart 1 of 1\n(mca: cannot start .*\n)?mca: going on with 4 ranks on .*\n")
			mca(t, 0, "", "snapshot", "verify", dir)
			idle(t, hosts...)
		})
	}
}

// A run that is cut off whole keeps computing, and keeps trying to take snapshots.
func TestClusterOldRunLivesOn(t *testing.T) {
	hosts := boot(t, "hh", "")
	j, dir := lasting(t, 2, "--host", list(2, hosts...), "--max-restarts", "1", "--param", briefHeartbeat,
		"--param", "checkpoint_interval=20ms")
	hosts[0].cutOff()
	j.runs(2)
	eventually(t, "the old run was refused", func() bool {
		return strings.Contains(string(must(os.ReadFile(dir+"/events.log"))), "a later run has taken over")
	})
	mca(t, 0, "is durable", "checkpoint", dir)
	mca(t, 0, `"host": "`+hosts[1].name, "ps", "--json")
	idle(t, hosts[0]) // The host's agent notices that the launcher is silent.
	j.finishes(dir, "done on 2 restored true", "mca: lost host .*\nmca: going on with 2 ranks on "+hosts[1].name+"\n")
	mca(t, 0, "", "snapshot", "verify", dir)
}

func signalAll(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // The process may have ended.
	}
}

// longHeat takes some seconds on a few ranks, which are mostly waiting for each other.
var longHeat = []string{"heat", "-size", "24", "-steps", "100000"}

// printed waits for a line that starts with the prefix.
func (j *job) printed(prefix string) {
	j.t.Helper()
	for line := ""; !strings.HasPrefix(line, prefix); {
		var err error
		if line, err = j.stdout.ReadString('\n'); err != nil {
			j.t.Fatalf("the job never printed %q: %s", prefix, &j.stderr)
		}
	}
}

func TestClusterHeatSurvives(t *testing.T) {
	hosts := boot(t, "hhhh", "")
	dir := t.TempDir() + "/ckpt"
	j := start(t, 0, append([]string{"run", "--host", list(1, hosts[:3]...), "--max-restarts", "1",
		"--param", briefHeartbeat, "--param", "checkpoint_dir=" + dir}, longHeat...)...)
	j.printed("heat:")
	mca(t, 0, "has left "+hosts[0].name, "migrate", "--off", hosts[0].name, "--onto", hosts[3].name, dir)
	kill(t, hosts[1].Process.Pid, syscall.SIGKILL)
	out := j.ends(0,
		"mca: moving off .*\nmca: lost host .*\n(mca: cannot start .*\n)?mca: going on with 2 ranks .*\n")
	if !strings.Contains(out, checksum(longHeat...)) {
		t.Error(out)
	}
	idle(t, hosts...)
}

func TestClusterMigration(t *testing.T) {
	hosts := boot(t, "hhh", "")
	bare := boot(t, "h", "mount --bind /dev/null "+must(exec.LookPath("ranks")))[0]
	a, b, c := hosts[0].name, hosts[1].name, hosts[2].name
	j, dir := lasting(t, 4, "--host", list(2, hosts[:2]...), "--param", "launch_timeout=4s")
	mca(t, 2, "the job has no host "+c, "migrate", "--off", c, dir)
	mca(t, 1, "has not moved: cannot start on host h99", "migrate", "--off", a, "--onto", "h99", dir)
	mca(t, 1, "goes on where it was", "migrate", "--off", b, "--onto", bare.name, dir)
	j.runs(4)
	mca(t, 0, "goes on with 4 ranks on "+b+", "+c, "migrate", "--off", a, "--onto", c, dir)
	j.runs(4)
	idle(t, hosts[0])
	mca(t, 0, "goes on with 4 ranks on "+c+"\n", "migrate", "--off", b, dir)
	j.runs(4)
	idle(t, hosts[1])
	j.finishes(dir, "done on 4 restored true", "(mca: moving off .*\n|mca: .*going back.*\n)+")
}

func TestClusterSlurmScript(t *testing.T) {
	work, script, slurm := prepareBatch(t)
	logged := func(text string, times int) {
		t.Helper()
		var out []byte
		defer func() {
			if t.Failed() {
				t.Log(string(out))
			}
		}()
		eventually(t, "the job said "+text, func() bool {
			out, _ = os.ReadFile(work + "/out") // The job may not have started.
			return strings.Count(string(out), text) >= times
		})
	}
	submit := append([]string{"sbatch", "--parsable", "--output=out", script}, longHeat...)
	id := slurm(submit...)
	logged("heat:", 1)
	slurm("mca", "checkpoint", "ckpt")
	slurm("scancel", "--batch", "--signal=USR2", id) // Slurm warns of the time limit this way.
	logged("stopped after a snapshot", 1)
	logged("restarted at step", 1)
	slurm("scancel", id)
	logged("stopped after a snapshot", 2)
	eventually(t, "the job left the queue", func() bool {
		return slurm("squeue", "--noheader", "--name=slurm.sbatch") == ""
	})
	slurm(submit...)
	logged("restarted at step", 2)
	for lines := range 4 { // On a busy machine the whole run takes longer than one wait may.
		logged("the hottest cell", lines+1)
	}
	logged(checksum(longHeat...), 1)
}

// The last task of an array has the array's own id, so a requeue by that id would take the other task along.
func TestClusterSlurmArray(t *testing.T) {
	work, script, slurm := prepareBatch(t)
	logged := func(task, text string) bool {
		out, _ := os.ReadFile(work + "/out" + task) // The task may not have started.
		return strings.Contains(string(out), text)
	}
	id := slurm("sbatch", "--parsable", "--job-name=array", "--array=1-2", "--nodes=1", "--ntasks-per-node=1",
		"--output=out%a", script, "heat", "-size", "24", "-steps", "2000000000")
	defer func() {
		slurm("scancel", "--full", "--signal=KILL", id)
		eventually(t, "the tasks left the queue", func() bool { return slurm("squeue", "--noheader", "--name=array") == "" })
	}()
	eventually(t, "both tasks ran", func() bool { return logged("1", "heat:") && logged("2", "heat:") })
	slurm("scancel", "--batch", "--signal=USR2", id+"_2")
	eventually(t, "the second task went on", func() bool { return logged("2", "restarted at step") })
	if first := slurm("scontrol", "show", "job", id+"_1"); !strings.Contains(first, "Restarts=0") {
		t.Error("the first task was requeued too:", first)
	}
	slurm("mca", "checkpoint", "ckpt-1")
}

// prepareBatch returns a working directory, the batch script, and a function that runs a command in that directory.
func prepareBatch(t *testing.T) (work, script string, run func(argv ...string) string) {
	needCluster(t)
	work = t.TempDir()
	return work, must(filepath.Abs("../../etc/slurm.sbatch")), func(argv ...string) string {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = work
		return strings.TrimSpace(string(must(cmd.Output())))
	}
}
