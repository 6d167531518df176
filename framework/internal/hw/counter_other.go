//go:build !amd64 || purego

package hw

// HasCounter reports whether Counter can be used.
func HasCounter() bool { return false }

// Counter reads the processor's time stamp counter, where there is one.
func Counter() int64 { return 0 }
