package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// shellStatus returns the status that a shell would give. Only SIGINT is a signal that mca may die of.
func shellStatus(state *os.ProcessState) int {
	if state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGINT {
		return 128 + int(syscall.SIGINT)
	}
	return state.ExitCode()
}

func isStopped(pid int) bool {
	return strings.Contains(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "State:\tT")
}

// readUntil reads from r until text has come, and returns all that it read.
func readUntil(t *testing.T, r io.Reader, text string) string {
	t.Helper()
	must(0, r.(*os.File).SetReadDeadline(time.Now().Add(20*time.Second)))
	got := ""
	for b := make([]byte, 1); !strings.HasSuffix(got, text); got += string(b) {
		if _, err := r.Read(b); err != nil {
			t.Fatalf("got %q and %v while waiting for %q", got, err, text)
		}
	}
	return got
}

func TestCtrlCKillsTheLauncher(t *testing.T) {
	j := begin(t, 2, exec.Command("env", "--default-signal=INT", "mca", "run", "-n", "2", "ranks", "hold"))
	kill(t, j.Process.Pid, syscall.SIGINT)
	j.ends(130, "mca: the job was stopped by SIGINT\n")
	if j.ProcessState.Exited() {
		t.Error("mca exited, so a shell's loop would go on")
	}
	j = start(t, 0, "run", "-n", "1", "sh", "-c", "exit 130")
	if j.ends(130, "mca: rank 0 .*\n"); !j.ProcessState.Exited() {
		t.Error("mca died of a signal that nobody sent")
	}
}

func TestSuspendAndContinue(t *testing.T) {
	j := start(t, 2, "run", "-n", "2", "ranks", "hold")
	kill(t, j.Process.Pid, syscall.SIGTSTP)
	eventually(t, "all have stopped", func() bool {
		return isStopped(j.Process.Pid) && isStopped(j.pids[0]) && isStopped(j.pids[1])
	})
	kill(t, j.Process.Pid, syscall.SIGCONT)
	for _, gap := range []time.Duration{0, 100 * time.Microsecond, 20 * time.Millisecond} {
		eventually(t, "the ranks go on", func() bool { return !isStopped(j.pids[0]) && !isStopped(j.pids[1]) })
		kill(t, j.Process.Pid, syscall.SIGTSTP)
		time.Sleep(gap)
		kill(t, j.Process.Pid, syscall.SIGCONT)
		time.Sleep(200 * time.Millisecond) // A launcher that missed the SIGCONT stops itself in this time.
		if isStopped(j.Process.Pid) {
			t.Fatalf("mca stayed stopped after a gap of %v", gap)
		}
	}
	j.stdin.Close()
	j.ends(0, "")
}

func TestProgressBarsShowInAPipe(t *testing.T) {
	for bar, want := range map[string]string{
		`printf 'step 1\r'; read line`:                  "step 1\r",
		`while :; do printf '\rstep'; sleep 0.01; done`: "\rstep\rstep",
	} {
		j := start(t, 0, "run", "-n", "1", "sh", "-c", bar, ":", "-n", "1", "true")
		readUntil(t, j.pipe, want)
	}
}

func TestRanksSeeTheTerminal(t *testing.T) {
	fd := must(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0))
	master := os.NewFile(uintptr(fd), "terminal")
	defer master.Close()
	must(0, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(0, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 31, Col: 97}))
	name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(fd, unix.TIOCGPTN)))
	slave := must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
	defer slave.Close()

	cmd := exec.Command("mca", "run", "-n", "1", "sh", "-c",
		`trap 'stty size <&1; exit 0' WINCH; sleep 60 & test -t 2 || stty size <&1; wait`)
	cmd.Stdout = slave
	must(0, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	// A second carriage return would mean that both terminals had translated the newline.
	if got := readUntil(t, master, "\n"); got != "31 97\r\n" {
		t.Errorf("the rank's terminal is %q", got)
	}
	must(0, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
	kill(t, cmd.Process.Pid, syscall.SIGWINCH)
	if got := readUntil(t, master, "\n"); got != "40 120\r\n" {
		t.Errorf("after resizing, the rank's terminal is %q", got)
	}
	must(0, cmd.Wait())
}
