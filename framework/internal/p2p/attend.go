package p2p

import "time"

// napTime is how long transfers may stand still after a caller stops polling.
const napTime = time.Millisecond

// attend is the attendant: the goroutine that keeps transfers moving while the
// program computes or all its callers are parked. It alone sleeps on the
// modules' descriptors. While callers poll it only naps, and wants neither the
// lock nor a wake-up from any peer.
func (e *Engine) attend() {
	timer := time.NewTimer(napTime)
	defer timer.Stop()
	e.mu.Lock()
	defer e.mu.Unlock()
	var descriptors []int
	for seen, lastMove := e.visits, time.Duration(0); e.modules != nil; {
		callers := e.spinners > 0 || e.visits != seen && !e.summoned
		seen, e.summoned = e.visits, false
		switch {
		case e.failure != nil:
			e.mu.Unlock()
			<-e.kick
			e.mu.Lock()
		case callers:
			if e.nap(timer); e.spinners == 0 && e.modules != nil {
				e.drain()
			}
		case e.drain():
			lastMove = now()
			e.mu.Unlock()
			e.mu.Lock()
		case now()-lastMove < 2*e.pollTime: // More is likely to follow, and a sleep takes several system calls.
			e.yield()
		default:
			descriptors = e.sleep(descriptors[:0])
		}
	}
}

func (e *Engine) nap(timer *time.Timer) {
	e.mu.Unlock()
	for seen := e.sweeps.Load(); ; {
		timer.Reset(napTime)
		select {
		case <-e.kick:
			e.mu.Lock()
			return
		case <-timer.C:
			// While callers poll every btl there is nothing to do, and taking the lock would cost them its bias.
			sweeps := e.sweeps.Load()
			if sweeps == seen && e.mu.TryLock() {
				return
			}
			seen = sweeps
		}
	}
}

// sleep says that it will, looks once more, and sleeps until a module or Wake
// ends it. It returns its argument for reuse.
func (e *Engine) sleep(descriptors []int) []int {
	e.sleeper.reset()
	e.asleep.Store(true)
	defer e.asleep.Store(false)
	for _, m := range e.modules {
		fd, idle := m.Module.Arm()
		if !idle {
			e.yield() // what is coming may be a frame whose writer is waiting for this processor
			return descriptors
		}
		if fd >= 0 {
			descriptors = append(descriptors, fd)
		}
	}
	e.mu.Unlock()
	err := e.sleeper.sleep(descriptors)
	e.mu.Lock()
	if err != nil {
		e.fail(err)
	}
	return descriptors
}

// summon makes the attendant take over at once.
func (e *Engine) summon() {
	e.summoned = true
	e.Wake()
	select {
	case e.kick <- struct{}{}:
	default:
	}
}

// Wake ends the attendant's sleep. It needs no lock.
func (e *Engine) Wake() {
	if e.asleep.Load() && e.asleep.Swap(false) {
		e.sleeper.interrupt()
	}
}
