package blame

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/mca/mca/framework/bootstrap"
)

// newRun returns a run of three started ranks, on hosts a, a and b, that SIGUSR2 asks to stop with a snapshot.
func newRun(joining ...int) *Tracker {
	t := NewTracker([]string{"a", "a", "b"}, func(sig syscall.Signal) bool { return sig == syscall.SIGUSR2 })
	t.SetUpAdvice = "try again"
	for number := range 3 {
		t.Started(number, 100+number)
	}
	for _, number := range joining {
		t.Joined(number)
	}
	return t
}

func killedBy(sig syscall.Signal) Exit { return Exit{Status: 128 + int(sig), Signal: sig} }

func check(t *testing.T, run *Tracker, ending bool, want Result) {
	t.Helper()
	got := run.Result()
	got.Joined = false
	if got != want || run.Ending() != ending {
		t.Errorf("got  %+v, ending %v\nwant %+v, ending %v", got, run.Ending(), want, ending)
	}
}

func TestOneRankExits(t *testing.T) {
	blamed := func(status int, what string, crash bool) Result {
		return Result{Status: status, Message: "rank 2 (pid 102 on b) " + what + "; stopped the other 2 ranks",
			Crash: crash}
	}
	for name, c := range map[string]struct {
		stage               stage
		exit                Exit
		ending, interrupted bool
		want                Result
	}{
		"in good order": {finalized, Exit{}, false, false, Result{}},
		"killed by the agent": {joined, Exit{Status: 137, Signal: syscall.SIGKILL, Killed: true}, false, false,
			Result{}},
		"after a snapshot": {finalized, Exit{Status: 75}, false, false, Result{Status: 75}},
		"by a signal": {joined, killedBy(syscall.SIGSEGV), true, false,
			blamed(139, "was killed by SIGSEGV", true)},
		"failing in the job":    {joined, Exit{Status: 3}, true, false, blamed(3, "exited with status 3", true)},
		"failing after the job": {finalized, Exit{Status: 3}, true, false, blamed(3, "exited with status 3", false)},
		"with 75 in the job":    {joined, Exit{Status: 75}, true, false, blamed(75, "exited with status 75", true)},
		"by a signal in a wrapper": {notJoined, Exit{Status: 137}, true, false, blamed(137, "exited with status 137",
			true)},
		"with 0 in the job": {joined, Exit{}, true, false,
			blamed(1, "exited in the middle of the job; return from the function given to mpi.Main, "+
				"or call Runtime.Finish; an MPI program must call MPI_Finalize", true)},
		"by a forwarded signal": {joined, killedBy(syscall.SIGTERM), true, true,
			InterruptedBy(syscall.SIGTERM)},
		"by a forwarded signal in a wrapper": {joined, Exit{Status: 143}, true, true, InterruptedBy(syscall.SIGTERM)},
		"by the stop signal, early": {notJoined, killedBy(syscall.SIGUSR2), true, false,
			StoppedEarly(syscall.SIGUSR2, "try again")},
		"by the stop signal, late": {finalized, killedBy(syscall.SIGUSR2), true, true,
			InterruptedBy(syscall.SIGUSR2)},
	} {
		t.Run(name, func(t *testing.T) {
			run := newRun(0, 1)
			run.Forwarded[syscall.SIGTERM] = true
			if c.stage != notJoined {
				run.Joined(2)
			}
			if c.stage == finalized {
				run.Finalized(2)
			}
			if got := run.Exited(2, c.exit); got != c.interrupted {
				t.Errorf("Exited returned %v", got)
			}
			check(t, run, c.ending, c.want)
		})
	}
}

// One rank is killed. One peer reports that as a consequence, and the other as a failure of its own.
func TestTheKilledRankIsBlamedInEveryOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		run := newRun(0, 1, 2)
		for _, number := range order {
			if number == 2 {
				run.Exited(2, killedBy(syscall.SIGKILL))
			} else {
				run.Aborted(number, bootstrap.Failure{Status: 1, Message: "lost rank 2", Consequence: number == 0})
				run.Exited(number, Exit{Status: 1})
			}
		}
		run.BlameReport(0, bootstrap.Failure{Status: 1, Consequence: true})
		message := "rank 2 (pid 102 on b) was killed by SIGKILL; stopped the other 2 ranks"
		check(t, run, true, Result{Status: 137, Message: message, Crash: true})
		if !run.SureOfCrash() {
			t.Errorf("order %v: the blame is still provisional", order)
		}
	}
}

func TestAConsequenceWaitsForItsCause(t *testing.T) {
	run, f := newRun(0, 1, 2), bootstrap.Failure{Status: 1, Message: "lost rank 2", Consequence: true}
	if waits := []bool{run.Aborted(0, f), run.Aborted(1, f)}; !slices.Equal(waits, []bool{true, false}) {
		t.Errorf("only the first consequence should start a wait, but got %v", waits)
	}
	want := Result{Status: 1, Message: "rank 0 (pid 100 on a) failed: lost rank 2", Crash: true}
	check(t, run, false, want)
	run.BlameReport(0, f)
	want.Message += "; stopped the other 2 ranks"
	check(t, run, true, want)
	if run.SureOfCrash() {
		t.Error("a rank's own report should be provisional")
	}
}

func TestReports(t *testing.T) {
	run := newRun(0, 1, 2)
	run.Finalized(0)
	run.Exited(0, Exit{})
	run.Aborted(1, bootstrap.Failure{Status: 4, Message: "bad\ninput", Detail: "stack"})
	run.Aborted(2, bootstrap.Failure{Status: 5, Message: "later"})
	message := "rank 1 (pid 101 on a) failed: bad; input; stopped the other rank"
	check(t, run, true, Result{Status: 4, Message: message, Detail: "stack"})

	run = newRun(0, 1, 2)
	run.Aborted(1, bootstrap.Failure{Status: 2, Message: "unknown parameter", JobWide: true})
	run.Exited(2, killedBy(syscall.SIGKILL))
	check(t, run, true, Result{Status: 2, Message: "unknown parameter"})
}

func TestALostHostOverridesOnlyAReport(t *testing.T) {
	run := newRun(0, 1, 2)
	run.Aborted(0, bootstrap.Failure{Status: 9, Message: "connection reset"})
	run.HostFailed("b", errors.New("it was silent"))
	run.HostFailed("a", errors.New("it was later"))
	check(t, run, true, Result{Status: 1, Message: "lost host b: it was silent", Crash: true})

	run = newRun(0, 1, 2)
	run.Exited(0, killedBy(syscall.SIGSEGV))
	want := run.Result()
	run.HostFailed("b", errors.New("it was silent"))
	if got := run.Result(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARankThatNeverJoins(t *testing.T) {
	want := Result{Status: 1, Message: "rank 1 (pid 101 on a) exited without joining the job, while other ranks " +
		"wait for it; every rank must call mpi.Main or MPI_Init; stopped the other 2 ranks"}
	run := newRun()
	run.Exited(1, Exit{})
	check(t, run, false, Result{}) // So far, the job may be no mca program.
	run.Joined(0)
	check(t, run, true, want)

	run = newRun(0)
	run.Exited(1, Exit{})
	check(t, run, true, want)
}

func TestARankThatCannotStart(t *testing.T) {
	for showHost, message := range map[bool]string{false: "cannot run x", true: "cannot run x (on b)"} {
		run := newRun()
		run.ShowHost = showHost
		run.Exited(2, Exit{Status: 127, Err: "cannot run x"})
		check(t, run, true, Result{Status: 127, Message: message})
	}
}

func TestWhoIsStillThere(t *testing.T) {
	if run := newRun(); run.AnyInJob() || run.Result().Joined {
		t.Error("no rank has joined yet")
	}
	run := newRun(0, 1)
	run.Finalized(0)
	if !run.AnyInJob() || !run.Running(1) {
		t.Error("rank 1 is still in the job")
	}
	run.Gone(1)
	if run.AnyInJob() || run.Running(1) || !run.Running(0) || !run.Result().Joined {
		t.Error("rank 0 is running outside the job, and rank 1 is gone")
	}
}
