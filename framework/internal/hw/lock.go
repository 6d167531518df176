package hw

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Lock is a mutex for code that one goroutine usually runs. It costs one locked
// instruction where sync.Mutex costs two, and none once it is biased to that
// goroutine. That matters because a locked instruction waits for all earlier
// stores, and the store of a message is waiting for another core's cache line.
// In return Unlock wakes nobody, so the first goroutine in line has to poll.
//
// The invariant: whoever holds the lock either has the held bit while there is no
// bias, or is the bias's owner and is inside.
//
//	owner:  set inside, then see that state is zero and the bias is still its own
//	other:  take the held bit, fence the process, wait until inside is clear, drop the bias
//
// The fence makes one of the two see the other's store. TestLockModel tries every order.
type Lock struct {
	// The low half of state is the held bit. The high half counts those who wait,
	// so that a holder which comes straight back goes to the end of the line.
	state atomic.Uint64
	bias  atomic.Pointer[bias]
	line  sync.Mutex

	// The held bit guards these.
	last   uintptr // the goroutine that took it last
	streak int     // how often in a row
	spare  *bias   // the latest bias, which its owner may be given again
}

// A bias never changes owner, since a former owner may still be about to set inside.
type bias struct {
	owner  uintptr
	inside atomic.Uint64
}

const (
	held, waiter = 1, 1 << 32
	// biasAfter is the streak that earns a bias. It bounds the fences to one for so many acquisitions.
	biasAfter = 1024
)

// Lock takes the lock.
func (l *Lock) Lock() {
	if b := l.bias.Load(); b == nil || b.owner != goroutine() || !l.enter(b) {
		l.lockUnbiased()
	}
}

func (l *Lock) lockUnbiased() {
	if !l.state.CompareAndSwap(0, held) {
		l.queue()
	}
	if b := l.fenceOwner(); b != nil {
		pollUntil(func() bool { return b.inside.Load() == 0 })
	}
	l.rebias()
}

// TryLock takes the lock if it is free and nobody is waiting for it.
func (l *Lock) TryLock() bool {
	if b := l.bias.Load(); b != nil && b.owner == goroutine() && b.inside.Load() == 0 && l.enter(b) {
		return true
	}
	if l.Held() || !l.state.CompareAndSwap(0, held) {
		return false
	}
	if b := l.fenceOwner(); b != nil && b.inside.Load() != 0 {
		clearLowHalf(&l.state)
		return false
	}
	l.rebias()
	return true
}

// Unlock frees the lock.
func (l *Lock) Unlock() {
	if b := l.bias.Load(); b != nil {
		Publish(&b.inside, 0)
	} else {
		clearLowHalf(&l.state)
	}
}

// Held reports whether somebody has the lock.
func (l *Lock) Held() bool {
	b := l.bias.Load()
	return l.state.Load()&held != 0 || b != nil && b.inside.Load() != 0
}

// enter is the owner's way in.
func (l *Lock) enter(b *bias) bool {
	Publish(&b.inside, 1)
	if l.state.Load() == 0 && l.bias.Load() == b {
		return true
	}
	Publish(&b.inside, 0)
	return false
}

// queue waits for the held bit.
func (l *Lock) queue() {
	l.state.Add(waiter)
	l.line.Lock()
	pollUntil(func() bool { return l.state.Load()&held == 0 && l.state.Or(held)&held == 0 })
	l.state.Add(^uint64(waiter - 1))
	l.line.Unlock()
}

// fenceOwner returns the bias, if there is one. From then on its owner is seen to be inside, or stays out.
func (l *Lock) fenceOwner() *bias {
	b := l.bias.Load()
	if b != nil && b.owner != goroutine() {
		fenceProcess()
	}
	return b
}

// rebias drops the bias of an owner that is outside, and gives the caller one if it has earned that.
func (l *Lock) rebias() {
	if l.bias.Load() != nil {
		l.bias.Store(nil)
	}
	g := goroutine()
	if g != l.last {
		l.last, l.streak = g, 0
	}
	l.streak++
	if l.streak%biasAfter != 0 || g == 0 || !Fenceable() {
		return
	}
	if l.spare == nil || l.spare.owner != g {
		l.spare = &bias{owner: g}
	}
	l.spare.inside.Store(1)
	l.bias.Store(l.spare)
	clearLowHalf(&l.state)
}

func pollUntil(done func() bool) {
	for tries := 0; !done(); tries++ {
		if tries < 200 {
			Gosched()
		} else { // The holder is in a long copy, or is waiting for this processor.
			time.Sleep(10 * time.Microsecond)
		}
	}
}
