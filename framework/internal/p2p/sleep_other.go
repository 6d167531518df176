//go:build !linux || portable

package p2p

import "time"

// A sleeper waits to be interrupted, as the built-in btls do here through
// Host.Wake. One that gives it a descriptor instead is polled after each nap.
type sleeper struct{ interrupted chan struct{} }

func newSleeper() (*sleeper, error) { return &sleeper{make(chan struct{}, 1)}, nil }

func (s *sleeper) reset() {
	select {
	case <-s.interrupted:
	default:
	}
}

func (s *sleeper) interrupt() {
	select {
	case s.interrupted <- struct{}{}:
	default:
	}
}

func (s *sleeper) sleep(descriptors []int) error {
	var nap <-chan time.Time
	if len(descriptors) > 0 {
		nap = time.After(napTime)
	}
	select {
	case <-s.interrupted:
	case <-nap:
	}
	return nil
}

func (*sleeper) close() error { return nil }
