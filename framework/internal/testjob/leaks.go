package testjob

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"time"
)

// Resources counts the descriptors that the process holds, by kind, and the
// segments that it has mapped. Two counts that differ show a leak.
func Resources() map[string]int {
	time.AfterFunc(time.Hour, func() {}).Stop() // This makes Go open its poller, which is no leak.
	held := map[string]int{}
	entries, _ := os.ReadDir("/proc/self/fd") // Where there is no /proc, nothing is counted.
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			kind, _, _ := strings.Cut(target, ":[")
			held[kind]++
		}
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	held["mapped segments"] = strings.Count(string(mappings), "mca-segment")
	return held
}

// Leaked describes what the process holds beyond an earlier count, or returns nil.
func Leaked(before map[string]int) error {
	now := Resources()
	maps.DeleteFunc(now, func(kind string, count int) bool { return count <= before[kind] })
	if len(now) > 0 {
		return fmt.Errorf("leaked: now holding %v, and before %v", now, before)
	}
	return nil
}
