package idle

import (
	"runtime"
	"sync"
)

// ReserveP raises GOMAXPROCS by one, once in a process. A goroutine that finds every P busy has to wait until the
// scheduler preempts one, which takes 10 ms or more. With a P to spare it waits only for the kernel.
var ReserveP = sync.OnceFunc(func() { runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) })
