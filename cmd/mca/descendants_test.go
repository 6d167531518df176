package main

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
)

func TestNoDescendantOutlivesTheJob(t *testing.T) {
	// The daemon has a session of its own, and so has its child. Both keep the job's output open.
	const daemon = `(setsid sh -c 'setsid sleep 60 & echo pid 0 $!; echo pid 1 $$; wait' &); read line`
	for name, end := range map[string]func(*job){
		"finished":   func(j *job) { must(fmt.Fprintln(j.stdin)) },
		"terminated": func(j *job) { kill(t, j.Process.Pid, syscall.SIGTERM) },
		"killed":     func(j *job) { kill(t, j.Process.Pid, syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			j := start(t, 2, "run", "-n", "1", "sh", "-c", daemon)
			gone := j.watch()
			end(j)
			gone()
		})
	}
}

func TestOrphansAreReapedWhileTheJobRuns(t *testing.T) {
	j := start(t, 1, "run", "-n", "1", "sh", "-c", "(sleep 60 & echo pid 0 $!); read line")
	kill(t, j.pids[0], syscall.SIGKILL)
	eventually(t, "the orphan is reaped", func() bool { return syscall.Kill(j.pids[0], 0) != nil })
}

func TestBoundJobsAvoidEachOther(t *testing.T) {
	bound := func(ranks int) *job {
		return start(t, ranks, "run", "-n", fmt.Sprint(ranks), "--bind-to", "core",
			"sh", "-c", "echo pid $MCA_RANK $$; cat")
	}
	first, second := bound(1), bound(1)
	shared := procField(first.pids[0], "Cpus_allowed_list") == procField(second.pids[0], "Cpus_allowed_list")
	second.stdin.Close()
	const warning = "mca: on .*, another job is bound to some of the same cores.*\n"
	if shared {
		second.ends(0, warning)
	} else {
		second.ends(0, "("+warning+")?") // The machine may have other jobs.
	}
	all := bound(runtime.NumCPU())
	all.stdin.Close()
	all.ends(0, warning)
}
