package idle

import (
	"testing"
	"time"
)

func TestContentionFollowsSwitchesAndNotTime(t *testing.T) {
	var p Processor
	for i := range time.Duration(100) {
		p.observe(false, i*time.Second)
		if p.Contended() {
			t.Fatal("a slow yield that switched to nobody counts as contention")
		}
	}
	p.observe(true, 0)
	for range calmYields {
		if !p.Contended() {
			t.Fatal("the contention ended early")
		}
		p.observe(false, 0)
	}
	if p.Contended() {
		t.Fatal("the contention did not end")
	}
}
