package p2p

import (
	"testing"
	"time"
)

func TestChooserFollowsTheFasterProtocol(t *testing.T) {
	var c chooser
	// share returns how many of 10,000 messages come in frames, once the chooser has had time to notice the costs.
	share := func(direct, inFrames time.Duration) (n int) {
		for i := range 2*maxRun + 10_000 {
			frames, best := c.next()
			if best != nil {
				*best = map[bool]time.Duration{false: direct, true: inFrames}[frames]
			}
			if frames && i >= 2*maxRun {
				n++
			}
		}
		return n
	}
	for _, scale := range []time.Duration{1, 1000} {
		if n := share(100*scale, 50*scale); n < 9850 || n == 10_000 {
			t.Errorf("%d use frames, which take half the time", n)
		}
		if n := share(100*scale, 400*scale); n > 50 || n == 0 {
			t.Errorf("%d use frames, which take four times as long", n)
		}
	}
}

func TestContentionFollowsSwitchesAndNotTime(t *testing.T) {
	var p processor
	for i := range time.Duration(100) {
		if p.observe(false, i*time.Second); p.contended() {
			t.Fatal("a slow yield that switched to nobody counts as contention")
		}
	}
	p.observe(true, 0)
	for range calmYields {
		if !p.contended() {
			t.Fatal("the contention ended early")
		}
		p.observe(false, 0)
	}
	if p.contended() {
		t.Fatal("the contention did not end")
	}
}

func TestDoneRequestsLeaveThePendingList(t *testing.T) {
	var e Engine
	for i := range 1000 {
		if r := e.newRequest(t.Context(), receiving, nil, Envelope{}, nil); i > 0 {
			e.complete(r, nil)
		}
	}
	if len(e.pending()) != 1 || len(e.listed) != 1 {
		t.Errorf("%d requests are listed", len(e.listed))
	}
}
