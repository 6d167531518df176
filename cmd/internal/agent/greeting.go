package agent

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/mca/mca/cmd/internal/build"
)

// marker starts the greeting's line. Different versions of mca need to agree only on it and on the Version field.
const marker = "mca agent: "

// A Greeting is an agent's first line.
type Greeting struct {
	Version  string
	Hostname string
	Machine  string // It is equal for two agents whose ranks can share memory.
	CPUs     int
	Pid      int
}

// Here returns the greeting of this process.
func Here() Greeting {
	// Either the name or the boot id is enough to tell hosts apart, so errors are ignored.
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	cpus := runtime.NumCPU()
	if os.Getenv("GOMAXPROCS") == "" { // The default GOMAXPROCS allows for a cgroup's quota.
		cpus = runtime.GOMAXPROCS(0)
	}
	machine := fmt.Sprint(name, "/", strings.TrimSpace(string(boot)), "/", os.Getuid())
	return Greeting{build.Version(), name, machine, cpus, os.Getpid()}
}

func greet(w io.Writer) error {
	line, _ := json.Marshal(Here()) // Plain data always encodes.
	_, err := fmt.Fprintf(w, "\n%s%s\n", marker, line)
	return err
}

// ReadGreeting reads an agent's greeting, and copies to banner what a login printed before it.
func ReadGreeting(r *bufio.Reader, banner io.Writer) (g Greeting, err error) {
	for {
		line, err := r.ReadSlice('\n')
		if text, found := strings.CutPrefix(string(line), marker); found {
			return g, json.Unmarshal([]byte(text), &g)
		}
		_, _ = banner.Write(line)
		if err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice never wraps it.
			return g, err
		}
	}
}
