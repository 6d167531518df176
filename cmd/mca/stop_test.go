package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A gatedJob has steps and a store that wait while files exist.
type gatedJob struct {
	*job
	dir string
}

// startGated starts two ranks, with parameters written as name=value.
func startGated(t *testing.T, params ...string) gatedJob {
	t.Helper()
	dir := t.TempDir() + "/ckpt"
	args := []string{"run", "-n", "2", "-x", "GATE=" + dir, "--param", "checkpoint_dir=" + dir}
	for _, p := range params {
		args = append(args, "--param", p)
	}
	return gatedJob{start(t, 2, append(args, "ranks", "gated")...), dir}
}

func (g gatedJob) shut(gate string) { must(0, os.WriteFile(g.dir+"."+gate, nil, 0o600)) }
func (g gatedJob) open(gate string) { must(0, os.Remove(g.dir+"."+gate)) }

func TestAProgramThatCatchesTheSignalHasNotFinished(t *testing.T) {
	for _, c := range []struct {
		program string
		signal  syscall.Signal
		status  int
		message string
	}{
		{"catch return", syscall.SIGTERM, 143, "mca: stopped by SIGTERM with no new snapshot, .* work undone\n"},
		{"catch return", syscall.SIGINT, 130, "mca: stopped by SIGINT with no new snapshot, .* work undone\n"},
		{"catch fail", syscall.SIGTERM, 143, `mca: stopped by SIGTERM with no new .*\(rank 0: context canceled\)\n`},
		{"catch go-on", syscall.SIGTERM, 75, stoppedLine},
		{"outside go-on", syscall.SIGTERM, 75, "mca: stopped after a snapshot; to go on from snapshot 1, .*\n"},
	} {
		t.Run(c.program+" "+c.signal.String(), func(t *testing.T) {
			dir := t.TempDir() + "/ckpt"
			args := strings.Fields("run -n 2 --resume --param checkpoint_dir=" + dir + " ranks " + c.program)
			j := start(t, 2, args...)
			kill(t, j.Process.Pid, c.signal)
			j.ends(c.status, c.message)
			j = start(t, 2, args...) // The ranks of a finished job would print nothing.
			kill(t, j.Process.Pid, c.signal)
			j.ends(c.status, ".*\n")
		})
	}
}

func TestAStopSignalAfterRun(t *testing.T) {
	for how, grace := range map[string]string{"linger": "1h", "deaf": "10ms"} {
		j := start(t, 2, "run", "-n", "2", "--param", "checkpoint_dir="+t.TempDir(),
			"--param", "checkpoint_grace="+grace, "ranks", "outside", how)
		kill(t, j.Process.Pid, syscall.SIGTERM)
		j.ends(143, "mca: the job was stopped by SIGTERM.*\n")
	}
}

func TestAStopOutlastsTheTimeoutAndASuspension(t *testing.T) {
	const grace = 3 * time.Second
	g := startGated(t, "checkpoint_grace="+grace.String(), "checkpoint_timeout=200ms")
	g.shut("step")
	g.awaitLog("waits at step")
	kill(t, g.Process.Pid, syscall.SIGTERM)
	g.awaitLog("safe point")
	everyone := []int{g.Process.Pid, g.pids[0], g.pids[1]}
	signalAll(everyone, syscall.SIGSTOP)
	time.Sleep(grace)
	signalAll(everyone, syscall.SIGCONT)
	g.open("step")
	g.ends(75, "(?s).*"+stoppedLine)
}

func TestAStopFallsBackOnTheSnapshotBeingWritten(t *testing.T) {
	g := startGated(t, "checkpoint_grace=2s", "checkpoint_verbose=debug")
	g.shut("1")
	g.shut("2")
	kill(t, g.pids[0], syscall.SIGUSR1)
	g.awaitLog("waits at 1")
	kill(t, g.pids[1], syscall.SIGTERM)
	g.awaitLog("stop signal")
	g.open("1")
	g.ends(75, "(?s).*mca: stopped by SIGTERM after snapshot 1, .*; to go on, run: mca restart .*\n")
	mca(t, 0, "", "snapshot", "verify", g.dir)
}

func TestTheJobGoesOnWhileTheStoreHangs(t *testing.T) {
	for _, async := range []string{"true", "false"} {
		g := startGated(t, "checkpoint_timeout=500ms", "checkpoint_keep=1", "checkpoint_async="+async)
		g.shut("list")
		kill(t, g.pids[0], syscall.SIGUSR1)
		g.awaitLog("within checkpoint_timeout=500ms")
		g.shut("step")
		g.awaitLog("waits at step")
		g.open("step")
		g.open("list")
		mca(t, 0, "is durable", "checkpoint", g.dir)
		g.shut("remove")
		mca(t, 0, "has stopped", "checkpoint", "--stop", g.dir)
		g.ends(75, "(?s).*waits at remove.*"+stoppedLine)
	}
}
