//go:build race

package hw

// Race says that the race detector is on.
const Race = true
