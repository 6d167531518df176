package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A job is mca running in the background.
type job struct {
	*exec.Cmd
	t      *testing.T
	stdin  io.WriteCloser
	pipe   io.ReadCloser // It is the read end of stdout.
	stdout *bufio.Reader
	stderr lockedBuffer
	pids   map[int]int // The keys are ranks.
}

type lockedBuffer struct {
	mu    sync.Mutex
	b     bytes.Buffer
	wrote chan struct{}
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case l.wrote <- struct{}{}:
	default:
	}
	return l.b.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// start runs mca, and waits for n lines of the form "pid RANK PID".
func start(t *testing.T, n int, args ...string) *job {
	t.Helper()
	return begin(t, n, exec.Command("mca", args...))
}

func begin(t *testing.T, n int, cmd *exec.Cmd) *job {
	t.Helper()
	j := &job{Cmd: cmd, t: t}
	j.stderr.wrote = make(chan struct{}, 1)
	j.stdin, j.pipe, j.Stderr = must(j.StdinPipe()), must(j.StdoutPipe()), &j.stderr
	j.stdout = bufio.NewReader(j.pipe)
	if err := j.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = j.Process.Kill() // The job has usually ended.
		_ = j.Wait()
		if t.Failed() {
			t.Logf("%v wrote:\n%s", j.Args, &j.stderr)
		}
	})
	j.runs(n)
	return j
}

// runs waits until n ranks have started, or started again.
func (j *job) runs(n int) {
	j.t.Helper()
	j.pids = map[int]int{}
	for range n {
		var rank, pid int
		if _, err := fmt.Fscanf(j.stdout, "pid %d %d\n", &rank, &pid); err != nil {
			j.t.Fatalf("%v\n%s", err, &j.stderr)
		}
		j.pids[rank] = pid
	}
}

// ends checks the job's status and all that it wrote to stderr, and returns the rest of its stdout.
func (j *job) ends(status int, stderr string) string {
	j.t.Helper()
	rest := must(io.ReadAll(j.stdout))
	_ = j.Wait()
	if got := shellStatus(j.ProcessState); got != status ||
		!regexp.MustCompile("^"+stderr+"$").MatchString(j.stderr.String()) {
		j.t.Fatalf("got status %d and %q; want %d and %q", got, &j.stderr, status, stderr)
	}
	return string(rest)
}

// watch returns a function that fails unless all the ranks die within 2 s of its call.
func (j *job) watch() (gone func()) {
	var fds []int
	for _, pid := range j.pids {
		fds = append(fds, must(unix.PidfdOpen(pid, 0)))
	}
	return func() {
		j.t.Helper()
		deadline := time.Now().Add(2 * time.Second)
		for _, fd := range fds {
			defer unix.Close(fd)
			n, err := 0, error(unix.EINTR)
			for errors.Is(err, unix.EINTR) {
				n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}},
					max(0, int(time.Until(deadline).Milliseconds())))
			}
			if n != 1 {
				j.t.Fatal("a rank is still alive")
			}
		}
	}
}

func kill(t *testing.T, pid int, signal syscall.Signal) {
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

func procField(pid int, name string) int {
	text := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	return must(strconv.Atoi(string(regexp.MustCompile(`(?m)^` + name + `:\s*(\d+)`).FindSubmatch(text)[1])))
}

func TestKilledLauncherLeavesNothing(t *testing.T) {
	for name, program := range map[string][]string{
		"plain":    {"ranks", "hold"},
		"wrapped":  {"sh", "-c", "ranks hold; sleep 60"},
		"stranger": {"sh", "-c", "sleep 60 & echo pid $MCA_RANK $!; wait"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			j := start(t, 3, append([]string{"run", "-n", "3", "--param", "btl_shm_backing=file",
				"--param", "btl_shm_dir=" + dir}, program...)...)
			gone := j.watch()
			kill(t, j.Process.Pid, syscall.SIGKILL)
			gone()
			if left := must(os.ReadDir(dir)); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestKilledAgentLeavesNothing(t *testing.T) {
	j := start(t, 2, "run", "-n", "2", "sh", "-c", "ranks hold; :")
	gone := j.watch()
	kill(t, procField(procField(j.pids[0], "PPid"), "PPid"), syscall.SIGKILL)
	gone()
	j.ends(1, `mca: lost host .*: its agent ended: signal: killed\n`)
}

func TestKilledRankEndsTheJob(t *testing.T) {
	j := start(t, 4, "run", "-n", "4", "ranks", "hold") // Rank 0 is outside the runtime, so it must be killed.
	gone := j.watch()
	kill(t, j.pids[2], syscall.SIGKILL)
	gone()
	j.ends(137, fmt.Sprintf(`mca: rank 2 \(pid %d on .*\) was killed by SIGKILL; stopped the other .*\n`, j.pids[2]))
}

func TestSignalsAreForwarded(t *testing.T) {
	j := start(t, 2, "run", "-n", "2", "sh",
		"-c", `trap "echo caught; exit" USR2; sleep 60 & echo pid $MCA_RANK $$; wait`)
	kill(t, j.Process.Pid, syscall.SIGUSR2)
	if out := must(j.stdout.ReadString('\n')) + must(j.stdout.ReadString('\n')); out != "caught\ncaught\n" {
		t.Errorf("the ranks printed %q", out)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		j := start(t, 2, "run", "-n", "2", "ranks", "hold")
		kill(t, j.Process.Pid, signal)
		j.ends(128+int(signal), "mca: the job was stopped by "+unix.SignalName(signal)+"\n")
	}
}

// listeners returns the addresses that a process listens on, as network and address.
func listeners(pid int) (found [][2]string) {
	own := map[string]bool{}
	for _, fd := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))) {
		target, _ := os.Readlink(fd)
		own[strings.Trim(target, "socket:[]")] = true
	}
	for line := range strings.Lines(string(must(os.ReadFile("/proc/net/tcp")))) {
		if f := strings.Fields(line); f[3] == "0A" && own[f[9]] {
			host, port, _ := strings.Cut(f[1], ":")
			if host != "0100007F" {
				panic("a job on one host listens on " + host)
			}
			found = append(found, [2]string{"tcp", fmt.Sprint("127.0.0.1:", must(strconv.ParseUint(port, 16, 16)))})
		}
	}
	for line := range strings.Lines(string(must(os.ReadFile("/proc/net/unix")))) {
		if f := strings.Fields(line); len(f) == 8 && own[f[6]] && f[5] == "01" {
			found = append(found, [2]string{map[string]string{"0001": "unix", "0002": "unixgram"}[f[4]], f[7]})
		}
	}
	return found
}

func TestJunkOnEveryPort(t *testing.T) {
	j := start(t, 3, "run", "-n", "3", "--param", "btl_tcp_priority=99", "ranks", "hold")
	for _, pid := range j.pids {
		ports := listeners(pid)
		if len(ports) != 4 { // They belong to both oobs, the tcp btl, and shm's doorbell.
			t.Fatalf("a rank listens on %v", ports)
		}
		for _, port := range ports {
			for _, junk := range []string{"", "GET / HTTP/1.1\r\n\r\n", strings.Repeat("\xff", 5000),
				"mca\x01" + strings.Repeat("\x00", 200)} {
				conn := must(net.Dial(port[0], port[1]))
				defer conn.Close()
				_, _ = io.WriteString(conn, junk) // The listener may hang up first.
			}
		}
	}
	j.stdin.Close()
	j.ends(0, "")
}

// schedstat returns the sum over a process's threads of one of the scheduler's counts.
func schedstat(pid, field int) (total int) {
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		total += must(strconv.Atoi(strings.Fields(string(must(os.ReadFile(file))))[field]))
	}
	return total
}

func cpuTime(pid int) time.Duration { return time.Duration(schedstat(pid, 0)) }
func timeslices(pid int) int        { return schedstat(pid, 2) }

// The next two tests sleep because they measure over an interval.

func TestBlockedRankAndItsAgentAreIdle(t *testing.T) {
	t.Parallel()
	j := start(t, 2, "run", "-n", "2", "ranks", "hold")
	agent := procField(j.pids[1], "PPid")
	before, slicesBefore := cpuTime(j.pids[1]), timeslices(agent)
	time.Sleep(2 * time.Second)
	if used := cpuTime(j.pids[1]) - before; used > 40*time.Millisecond {
		t.Errorf("a rank used %v of 2s while blocked", used)
	}
	if woken := timeslices(agent) - slicesBefore; woken > 150 {
		t.Errorf("the agent took a core %d times in 2s", woken)
	}
	j.stdin.Close()
	j.ends(0, "")
}

func TestStalledReceiverHoldsBackTheSender(t *testing.T) {
	t.Parallel()
	for _, btl := range []string{"shm", "tcp"} {
		j := start(t, 2, "run", "-n", "2", "--param", "btl="+btl, "ranks", "flood")
		time.Sleep(time.Second)
		for rank, pid := range j.pids {
			if peak := procField(pid, "VmHWM"); peak > 64<<10 {
				t.Errorf("%s: rank %d has grown to %d KiB", btl, rank, peak)
			}
		}
		j.stdin.Close()
		j.ends(0, "")
	}
}

// The first rank asks for the signal while most of the others are yet to start.
func TestSignalDuringStartReachesEveryRank(t *testing.T) {
	j := start(t, 1, "run", "-n", "1", "sh", "-c", "trap exit TERM; sleep 60 & echo pid 0 $$; wait", ":", "-n", "200",
		"sleep", "60")
	kill(t, j.Process.Pid, syscall.SIGTERM)
	j.ends(143, "mca: the job was stopped by SIGTERM\n")
}

func TestWrapperThatExitsOnTheSignalIsNotBlamed(t *testing.T) {
	j := start(t, 1, "run", "-n", "1", "sh", "-c", "trap 'exit 143' TERM; sleep 60 & echo pid 0 $$; wait")
	kill(t, j.Process.Pid, syscall.SIGTERM)
	j.ends(143, "mca: the job was stopped by SIGTERM\n")
}
