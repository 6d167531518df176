//go:build !amd64 || purego

package hw

// goroutine returns 0, so that no Lock is biased. Publish is a full fence here, and a bias would save nothing.
func goroutine() uintptr { return 0 }
