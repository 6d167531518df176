package hw

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A Lock is a mutex that costs one locked instruction, where sync.Mutex costs
// two. In return Unlock wakes nobody, so the first goroutine in line has to poll.
type Lock struct {
	// The low half of state is whether it is held. The high half counts those who wait,
	// so that a holder which comes straight back goes to the end of the line.
	state atomic.Uint64
	line  sync.Mutex
}

const held, waiter = 1, 1 << 32

// TryLock takes the lock if it is free and nobody is waiting for it.
func (l *Lock) TryLock() bool { return l.state.CompareAndSwap(0, held) }

// Lock takes the lock.
func (l *Lock) Lock() {
	if !l.state.CompareAndSwap(0, held) {
		l.queue()
	}
}

// Held reports whether somebody has the lock.
func (l *Lock) Held() bool { return l.state.Load()&held != 0 }

// Unlock frees the lock.
func (l *Lock) Unlock() { clearLowHalf(&l.state) }

func (l *Lock) queue() {
	l.state.Add(waiter)
	l.line.Lock()
	for tries := 0; l.Held() || l.state.Or(held)&held != 0; tries++ {
		if tries < 200 {
			runtime.Gosched()
		} else { // the holder is in a long copy, or is waiting for this processor
			time.Sleep(10 * time.Microsecond)
		}
	}
	l.state.Add(^uint64(waiter - 1))
	l.line.Unlock()
}
