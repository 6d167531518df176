package hw

import (
	"runtime"
	"sync"
	"testing"

	"github.com/mca/mca/framework/internal/model"
)

// The owner of a bias tries to enter while another goroutine revokes it.
func TestLockModel(t *testing.T) {
	const state, biased, inside = 0, 1, 2
	excludes := func(fence bool) bool {
		return model.Holds(model.Memory{biased: 1}, func() ([]func(*model.Thread), func() bool) {
			holders, most := 0, 0
			hold := func(t *model.Thread) {
				holders++
				most = max(most, holders)
				t.Load(state) // This step lets the other thread run.
				holders--
			}
			owner := func(t *model.Thread) {
				t.Publish(inside, 1)
				if t.Load(state) == 0 && t.Load(biased) == 1 {
					hold(t)
				}
				t.Publish(inside, 0)
			}
			other := func(t *model.Thread) {
				t.Swap(state, held)
				if fence {
					t.FenceAll()
				}
				t.Await(inside, 0)
				t.Swap(biased, 0)
				hold(t)
				t.Publish(state, 0)
			}
			return []func(*model.Thread){owner, other}, func() bool { return most == 1 }
		})
	}
	if !excludes(true) || excludes(false) {
		t.Errorf("the lock excludes with the fence: %v; without it: %v", excludes(true), excludes(false))
	}
}

// One goroutine earns the bias again and again, and loses it to another that arrives in mid-stride.
func TestLockExcludesWhileItsBiasMoves(t *testing.T) {
	if goroutine() == 0 || !CanFenceHost() {
		t.Skip("no lock is biased here")
	}
	const revocations = 200
	var l Lock
	var wg sync.WaitGroup
	count, own, stop := 0, 0, false
	wg.Go(func() {
		for stopped := false; !stopped; own++ {
			l.Lock()
			count, stopped = count+1, stop
			if l.TryLock() {
				t.Error("the owner took the lock twice")
			}
			l.Unlock()
		}
	})
	for i := range revocations {
		for l.bias.Load() == nil {
			runtime.Gosched()
		}
		if i%2 == 0 || !l.TryLock() {
			l.Lock()
		}
		count, stop = count+1, i == revocations-1
		l.Unlock()
	}
	wg.Wait()
	if count != own+revocations {
		t.Errorf("the count is %d after %d and %d", count, own, revocations)
	}
}
