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

// marker starts the greeting's line. It and Version are all that two versions of mca must agree on.
const marker = "mca agent: "

// A Greeting is an agent's first line.
type Greeting struct {
	Version  string
	Hostname string
	Machine  string // equal for two agents whose ranks can share memory
	CPUs     int
	Pid      int
}

// Here returns the greeting of this process.
func Here() Greeting {
	name, _ := os.Hostname()                                  // the boot id may still tell hosts apart
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // or the name
	cpus := runtime.NumCPU()
	if os.Getenv("GOMAXPROCS") == "" { // then it allows for a cgroup's quota
		cpus = runtime.GOMAXPROCS(0)
	}
	return Greeting{build.Version(), name, fmt.Sprint(name, "/", strings.TrimSpace(string(boot)), "/", os.Getuid()), cpus, os.Getpid()}
}

func greet(w io.Writer) error {
	line, _ := json.Marshal(Here()) // plain data always encodes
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
		if _, _ = banner.Write(line); err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // it is never wrapped
			return g, err
		}
	}
}
