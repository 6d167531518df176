package main

import (
	"log"
	"strings"
)

// exceptions is the text of the list.
var exceptions string

// kinds has the words of the list's second column.
var kinds = map[string]string{
	"scope": "out of scope",
	"mpich": "fails under MPICH",
	"mca":   "fails on mca",
	"slow":  "left to -full",
}

// exception says why a test is not run, or returns "".
func exception(t test, transport string) string {
	for line := range strings.Lines(exceptions) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		if len(fields) < 3 || kinds[fields[1]] == "" {
			log.Fatalf("exceptions.txt: %q is not a pattern, a kind and a reason", line)
		}
		lifted := fields[1] == "slow" && *full || fields[1] == "mca" && transport == "mpich"
		if t.matches(fields[0]) && !lifted {
			return kinds[fields[1]]
		}
	}
	return ""
}
