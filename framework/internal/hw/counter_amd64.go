//go:build !purego

package hw

import "os"

// HasCounter reports whether Counter runs at a constant rate and agrees between processors. Linux has tested that
// if it keeps its own time by the counter.
func HasCounter() bool {
	source, err := os.ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource")
	return err == nil && string(source) == "tsc\n"
}

// Counter reads the processor's time stamp counter.
func Counter() int64
