package hw

import "runtime"

// OnForeignThread reports whether the caller runs on a thread that C made. It is nil in a Go program.
// Whoever sets it also sees to it that there is a P for each such thread, and one more.
var OnForeignThread func() bool

// Gosched lets other goroutines run. A foreign thread is not in their way, and would have to sleep and be woken.
func Gosched() {
	if OnForeignThread == nil || !OnForeignThread() {
		runtime.Gosched()
	}
}
