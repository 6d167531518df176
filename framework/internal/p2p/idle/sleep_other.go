//go:build !linux || portable

package idle

import "time"

// A Sleeper waits to be interrupted, as the built-in btls do here through
// Host.Wake. One that gives it a descriptor instead is polled after each nap.
type Sleeper struct{ interrupted chan struct{} }

// NewSleeper returns a Sleeper.
func NewSleeper() (*Sleeper, error) { return &Sleeper{make(chan struct{}, 1)}, nil }

// Reset forgets earlier interrupts.
func (s *Sleeper) Reset() {
	select {
	case <-s.interrupted:
	default:
	}
}

// Interrupt ends a Sleep, or the next one.
func (s *Sleeper) Interrupt() {
	select {
	case s.interrupted <- struct{}{}:
	default:
	}
}

// Sleep returns when interrupted, or after a nap if there are descriptors.
func (s *Sleeper) Sleep(descriptors []int) error {
	var nap <-chan time.Time
	if len(descriptors) > 0 {
		nap = time.After(time.Millisecond)
	}
	select {
	case <-s.interrupted:
	case <-nap:
	}
	return nil
}

// Close has nothing to free.
func (*Sleeper) Close() error { return nil }
