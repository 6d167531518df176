package protocol_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
)

func TestFreeCutBlamesTheRankThatNeverParks(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(t, seed, true, [][]op{slices.Repeat([]op{{safePoint, 0}}, 1000), {{recv, 0}}})
		w.run(map[int]protocol.Goal{0: {Snapshot: true}}, 1000)
		if why := w.c.Delay(); !strings.HasPrefix(why, "rank 1 is waiting for rank 0") || !strings.Contains(why, "SafeRecv") {
			t.Fatalf("seed %d: %s", seed, why)
		}
	}
}

func TestOnlyBlockedRanksStallAnAttempt(t *testing.T) {
	w := newWorld(t, 1, false, make([][]op, 2))
	w.c.Request(protocol.Goal{Snapshot: true})
	expect := func(r protocol.Report, holding, stalled bool) {
		t.Helper()
		r.Attempt = 1
		w.c.Report(r)
		if w.c.Holding() != holding || w.c.Stalled() != stalled {
			t.Fatalf("after %+v, want holding %v and stalled %v", r, holding, stalled)
		}
	}
	expect(protocol.Report{Kind: protocol.Counted, Rank: 0}, false, false)
	expect(protocol.Report{Kind: protocol.Counted, Rank: 1}, false, false)
	expect(protocol.Report{Kind: protocol.Parked, Rank: 0}, true, false)
	expect(protocol.Report{Kind: protocol.Blocked, Rank: 1, Waits: []protocol.Wait{{Received: 1}}}, true, true)
	expect(protocol.Report{Kind: protocol.Blocked, Rank: 1, Waits: []protocol.Wait{{Received: 2}}}, true, false)
	expect(protocol.Report{Kind: protocol.Blocked, Rank: 1, Waits: []protocol.Wait{{Received: 2}}}, true, true)
}
