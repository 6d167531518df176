package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// These helpers run in the cluster that testdata/cluster/bed.sh sets up.

func needCluster(t *testing.T) {
	if os.Getenv("BED") == "" {
		t.Skip("needs real hosts and launchers; run make test-cluster")
	}
}

// A host is one that a test has booted for itself.
type host struct {
	*job
	name string
}

// These are the last numbers given to IPv4 hosts, IPv6 hosts, hosts on a separate network, and hosts behind a gateway.
var numbers = map[string]*atomic.Int32{"h": {}, "v": {}, "x": {}, "m": {}}

// boot starts a host of each kind. Each runs setUp first.
func boot(t *testing.T, kinds, setUp string) (hosts []host) {
	needCluster(t)
	for kind := range strings.SplitSeq(kinds, "") {
		name := fmt.Sprint(kind, map[string]int32{"h": 19, "v": 99, "x": 109, "m": 119}[kind]+numbers[kind].Add(1))
		hosts = append(hosts, host{begin(t, 0, exec.Command("sh", "testdata/cluster/host.sh", name, setUp)), name})
	}
	for _, h := range hosts {
		h.awaitLog("Server listening on ::")
	}
	return hosts
}

// list returns the value of --host.
func list(slots int, hosts ...host) string {
	var entries []string
	for _, h := range hosts {
		entries = append(entries, fmt.Sprint(h.name, ":", slots))
	}
	return strings.Join(entries, ",")
}

// command returns a command that runs on the host, even if the host is cut off.
func (h host) command(argv ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"-t", fmt.Sprint(children(h.Process.Pid)[0]),
		"-n", "-m", "-u", "-p"}, argv...)...)
}

// cutOff silently drops all the host's packets, as a firewall does.
func (h host) cutOff()    { must(exec.Command("ip", "link", "set", h.name, "nomaster").Output()) }
func (h host) reconnect() { must(exec.Command("ip", "link", "set", h.name, "master", "br0").Output()) }

func children(pid int) (pids []int) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		text, _ := os.ReadFile(path) // The process may have ended.
		for child := range strings.FieldsSeq(string(text)) {
			pids = append(pids, atoi(child))
		}
	}
	return pids
}

func atoi(text string) (n int) {
	must(fmt.Sscan(text, &n))
	return n
}

// descendants returns the living processes below pid that have one of the names.
func descendants(pid int, names ...string) (pids []int) {
	for _, child := range children(pid) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child)) // The process may have ended.
		for _, name := range names {
			if strings.Contains(string(stat), " ("+name+") ") && !strings.Contains(string(stat), ") Z ") {
				pids = append(pids, child)
			}
		}
		pids = append(pids, descendants(child, names...)...)
	}
	return pids
}

// eventually polls for a condition that has no event to wait on.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("waited in vain until", what)
		}
	}
}

func idle(t *testing.T, hosts ...host) {
	t.Helper()
	for _, h := range hosts {
		eventually(t, h.name+" had no process of the job", func() bool {
			return descendants(h.Process.Pid, "mca", "ranks", "heat") == nil
		})
	}
}
