package oobtree

import (
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowNeighbourStillGetsTheGoodbye(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		leaving, slow := newLink(1, near), newLink(0, far)
		leaving.timeout = 10 * linger
		go func() { _ = leaving.run(func(frame) {}) }() // Only what the neighbour sees matters.
		leaving.leave()
		time.Sleep(2 * linger)
		if err := slow.run(func(frame) {}); err != nil {
			t.Error("the neighbour saw a loss:", err)
		}
	})
}
