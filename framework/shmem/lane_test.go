package shmem

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/model"
)

// A writer sends through the lane, then the ring, then the lane again, while the reader polls a few times.
func TestLaneOrderModel(t *testing.T) {
	const lane, ring = 0, 3 // These are the first slots. A lane's stamp is its label plus one.
	ordered := func(lookAgain bool) bool {
		return model.Holds(model.Memory{}, func() ([]func(*model.Thread), func() bool) {
			var taken []int
			writer := func(t *model.Thread) {
				t.Publish(lane, 1)
				t.Publish(ring, 1)
				t.Publish(lane+1, 2)
			}
			reader := func(t *model.Thread) {
				fromLane, fromRing := 0, 0
				tryLane := func() bool {
					if t.Load(lane+fromLane) != fromRing+1 {
						return false
					}
					taken, fromLane = append(taken, 2*fromLane), fromLane+1
					return true
				}
				for range 4 {
					if !tryLane() && t.Load(ring+fromRing) != 0 && (!lookAgain || !tryLane()) {
						taken, fromRing = append(taken, 1), fromRing+1
					}
				}
			}
			return []func(*model.Thread){writer, reader}, func() bool {
				return slices.Equal(taken, []int{0, 1, 2}[:len(taken)])
			}
		})
	}
	if !ordered(true) || ordered(false) {
		t.Errorf("in order with the second look: %v; without it: %v", ordered(true), ordered(false))
	}
}

// A writer sends twice, dropping its fence if it has one, while the reader goes to sleep.
func TestLaneSleepModel(t *testing.T) {
	const state, stamp = 0, 1
	safe := func(start int, fence bool) bool {
		return model.Holds(model.Memory{state: start}, func() ([]func(*model.Thread), func() bool) {
			woken, seen := false, 0
			writer := func(t *model.Thread) {
				for n := 1; n <= 2; n++ {
					t.Publish(stamp, n)
					woken = t.Load(state) != unfenced && t.Swap(state, unfenced) == sleeping || woken
				}
			}
			reader := func(t *model.Thread) {
				if t.Swap(state, sleeping) == unfenced && fence {
					t.FenceAll()
				}
				seen = t.Load(stamp)
			}
			return []func(*model.Thread){writer, reader}, func() bool { return woken || seen == 2 }
		})
	}
	for _, start := range []int{fenced, unfenced} {
		if !safe(start, true) || safe(start, false) {
			t.Errorf("from state %d, safe with the fence: %v; without: %v",
				start, safe(start, true), safe(start, false))
		}
	}
}

// There are more writers than lanes, their messages change between lane and ring, and the reader sleeps when it can.
func TestRingWithLanesKeepsOrderAndWakes(t *testing.T) {
	const capacity, writers, each = 16 << 10, maxLanes + 2, 6000
	for hw.CanFenceHost() && !hw.Fenceable() {
		runtime.Gosched()
	}
	mem := make([]byte, RingSize(capacity, writers)+Alignment)
	ring := RingAt(mem[-address(mem)%Alignment:], capacity, writers)
	payload := func(writer, i int) []byte {
		sizes := []int{8, 0, 8, inlineSize, 8, 5, inlineSize + 1, 8, 8, 8, 700}
		return bytes.Repeat([]byte{byte(writer + i)}, sizes[i*i/7%len(sizes)])
	}
	alarm, bells := make(chan struct{}, writers*each), [writers]chan struct{}{}
	reader := ring.Reader(func(w int) { bells[w] <- struct{}{} })
	var wg sync.WaitGroup
	for id := range bells {
		bells[id] = make(chan struct{}, each)
		wg.Go(func() {
			w := ring.Writer(id)
			for i := 0; i < each; {
				if w.laneControl != nil && i%100 == 0 {
					w.streak = unfenceAfter * writers // Otherwise the reader's sleeps would keep the fence up.
				}
				pushed, wake := w.Push(Header{A: uint64(i)}, payload(id, i))
				if wake {
					alarm <- struct{}{}
				}
				if pushed {
					i++
				} else if ring.AwaitRoom(id, len(payload(id, i))) {
					<-bells[id]
				}
			}
		})
	}
	var next [writers]int
	for n, last := 0, 0; n < writers*each; n++ {
		buf := make([]byte, inlineSize)
		if size, ok := reader.Expect(last, Header{A: uint64(next[last])}, buf, n%3); ok {
			if !bytes.Equal(buf[:size], payload(last, next[last])) {
				t.Fatalf("message %d of writer %d is wrong", next[last], last)
			}
			next[last]++
			continue
		}
		for !reader.Ready() {
			if reader.Sleep() {
				<-alarm
			}
		}
		w, h, got, _ := reader.Peek()
		if int(h.A) != next[w] || !bytes.Equal(got, payload(w, next[w])) {
			t.Fatalf("writer %d's message %d came in place of %d, or is wrong", w, h.A, next[w])
		}
		next[w], last = next[w]+1, w
		reader.Release()
	}
	wg.Wait()
	if taken := ring.taken.Load(); taken != maxLanes {
		t.Errorf("%d lanes were taken", taken)
	}
}

func TestAFullLaneOverflowsIntoTheRingAndWaitsLessOften(t *testing.T) {
	const capacity, overflow = 16 << 10, 10
	mem := make([]byte, RingSize(capacity, 2)+Alignment)
	ring := RingAt(mem[-address(mem)%Alignment:], capacity, 2)
	reader, w := ring.Reader(nil), ring.Writer(1)
	burst := func(messages uint64) {
		for i := range messages {
			if pushed, _ := w.Push(Header{A: i}, nil); !pushed {
				t.Fatalf("message %d was refused", i)
			}
		}
		for i := range messages {
			if _, ok := reader.Expect(1, Header{A: i}, nil, 0); !ok {
				t.Fatalf("message %d is not the next", i)
			}
		}
	}
	burst(laneAfter)
	for i, waits := range []uint32{1, 2, 2, 3, 3, 3, 4} {
		burst(laneSlots + overflow)
		if w.inRing != laneAfter+(i+1)*overflow || w.vainWaits != waits {
			t.Errorf("after burst %d, the ring has had %d messages, and the writer %d waits", i, w.inRing, w.vainWaits)
		}
	}
}

// Its reader may have begun to copy it out with Peek, when it was half written.
func TestRingLeavesALongPayloadToPeek(t *testing.T) {
	const capacity = 64 << 10
	mem := make([]byte, RingSize(capacity, 1)+Alignment)
	ring := RingAt(mem[-address(mem)%Alignment:], capacity, 1)
	reader := ring.Reader(nil)
	for _, size := range []int{step, step + 1} {
		ring.Push(0, Header{}, make([]byte, size))
		if _, ok := reader.Expect(0, Header{}, make([]byte, size), 0); ok != (size == step) {
			t.Errorf("Expect takes %d bytes: %v", size, ok)
		}
	}
}
