package p2p

import (
	"testing"

	"github.com/mca/mca/framework/internal/model"
)

// Each of two members sleeps as soon as it may. A sleep that nobody ends leaves the run unfinished.
func TestMeetModel(t *testing.T) {
	const arrived, sleeping, wakeFrame = 1, 2, 2
	ends := func(lookAgain bool) bool {
		return model.Holds(model.Memory{}, func() ([]func(*model.Thread), func() bool) {
			member := func(self, other int) func(*model.Thread) {
				return func(t *model.Thread) {
					t.Swap(self, arrived)
					if t.Load(other) == sleeping {
						t.Publish(wakeFrame+other, 1)
					}
					if t.Load(other) != 0 {
						return
					}
					t.Swap(self, sleeping)
					if !lookAgain || t.Load(other) == 0 {
						t.Await(wakeFrame+self, 1)
					}
				}
			}
			return []func(*model.Thread){member(0, 1), member(1, 0)}, func() bool { return true }
		})
	}
	if !ends(true) || ends(false) {
		t.Errorf("the meeting ends with the second look: %v; without it: %v", ends(true), ends(false))
	}
}
