//go:build !linux || portable

package hw

// Fenceable is false where one thread cannot make another execute a fence.
func Fenceable() bool { return false }

// CanFenceHost is false there too.
func CanFenceHost() bool { return false }

// FenceHost has no process to reach.
func FenceHost() {}

func fenceProcess() {}
