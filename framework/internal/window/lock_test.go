package window

import (
	"testing"

	"github.com/mca/mca/framework/internal/model"
)

// TestQueueModel runs the real operations on a lock's word, each as one step. A holder leaves, an engine queues a
// claim, and a third rank tries to pass the queue.
func TestQueueModel(t *testing.T) {
	for _, markFirst := range []bool{true, false} {
		holds := model.Holds(model.Memory{}, func() ([]func(*model.Thread), func() bool) {
			var c control
			c.take(Exclusive, queued)
			holders, overlapped, granted, notified := 1, false, false, false
			take := func(thread *model.Thread, yieldTo uint64) bool {
				thread.Load(0)
				taken := c.take(Exclusive, yieldTo)
				if taken {
					holders++
					overlapped = overlapped || holders > 1
				}
				return taken
			}
			give := func(thread *model.Thread) {
				thread.Load(0)
				holders--
				notified = c.give(Exclusive) || notified
			}
			engine := func(thread *model.Thread) {
				granted = !markFirst && take(thread, 0)
				thread.Load(0)
				c.lock.Or(queued)
				granted = granted || markFirst && take(thread, 0)
			}
			passer := func(thread *model.Thread) {
				if take(thread, queued) {
					give(thread)
				}
			}
			return []func(*model.Thread){give, engine, passer}, func() bool { return !overlapped && (granted || notified) }
		})
		if holds != markFirst {
			t.Errorf("marking the queue first is %v, and the model holds: %v", markFirst, holds)
		}
	}
}
