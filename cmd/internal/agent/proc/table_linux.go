//go:build !portable

package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// An entry is what the kernel's process table says of one process.
type entry struct {
	pid, parent, group int
	name               string
	zombie             bool
	ticks              int // It counts the processor time of the process, and of the children that it has reaped.
}

// readEntry returns the entry of a process, or false if there is no such process.
func readEntry(pid int) (entry, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[end+1:]))
	if start < 0 || end < start || len(fields) < 15 {
		return entry{}, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i]) // The kernel writes numbers here.
		return n
	}
	return entry{
		pid: pid, parent: number(1), group: number(2), name: string(stat[start+1 : end]), zombie: fields[0] == "Z",
		ticks: number(11) + number(12) + number(13) + number(14),
	}, true
}

// ownTable reports whether /proc is there, and is that of this process's pid namespace.
func ownTable() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

// readTable returns the entries for which keep is true, by pid.
func readTable(keep func(entry) bool) map[int]entry {
	table := map[int]entry{}
	if !ownTable() { // Only process groups can be followed then.
		return table
	}
	files, _ := os.ReadDir("/proc")
	for _, file := range files {
		pid, err := strconv.Atoi(file.Name())
		if err != nil {
			continue
		}
		if e, ok := readEntry(pid); ok && keep(e) {
			table[pid] = e
		}
	}
	return table
}
