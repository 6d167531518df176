//go:build !portable

package proc

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// filterIdle is how long the output filters of a rank that has ended may do nothing before they are killed.
const filterIdle = 10 * time.Second

// filterLimit bounds the whole wait, since a loop that never ends can look like a filter. A test shortens it.
var filterLimit = time.Minute

// awaitFilters waits for the processes through which a rank that has ended wrote its output, such as tee or gzip.
func (p *Process) awaitFilters() {
	began := time.Now()
	lastTicks, lastWork := -1, began
	for p.groupRemains() {
		ticks, name := p.killAllButFilters()
		switch {
		case name == "":
			return
		case time.Since(began) > filterLimit:
			p.warn(fmt.Sprintf("has ended, and its %s was still running %v later; killed it", name, filterLimit))
			return
		case ticks != lastTicks:
			lastTicks, lastWork = ticks, time.Now()
		case time.Since(lastWork) > filterIdle:
			p.warn(fmt.Sprintf("has ended, and its %s has been idle for %v since; killed it", name, filterIdle))
			return
		}
		// The table is slow to read, so it is read only once a second.
		for range 100 {
			if p.groupRemains() {
				time.Sleep(10 * time.Millisecond)
			}
		}
	}
}

func (p *Process) groupRemains() bool { return !p.killed.Load() && syscall.Kill(-p.Pid(), 0) == nil }

// killAllButFilters kills the members of the rank's group that are not filters, since they may hold a filter's input
// open. It returns the processor time of the filters, and the name of one, which is empty if there is none.
func (p *Process) killAllButFilters() (ticks int, name string) {
	members := readTable(func(e entry) bool { return e.group == p.Pid() && !e.zombie })
	for _, e := range members {
		if p.isFilter(e, members) {
			ticks, name = ticks+e.ticks, e.name
		} else {
			_ = syscall.Kill(e.pid, syscall.SIGKILL) // The process may just have ended.
		}
	}
	return ticks, name
}

// isFilter reports whether the standard input of a process, or of an ancestor, is a pipe that the rank made.
func (p *Process) isFilter(e entry, members map[int]entry) bool {
	for ok := true; ok; e, ok = members[e.parent] {
		input, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", e.pid))
		if err == nil && input.Mode()&fs.ModeNamedPipe != 0 && !os.SameFile(input, p.stdin) {
			return true
		}
	}
	return false
}
