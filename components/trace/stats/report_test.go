package stats

import (
	"testing"
	"time"

	"github.com/mca/mca/framework/trace"
)

func TestRankIsNotSaidToWaitForItself(t *testing.T) {
	var b trace.Batch
	b.Totals.Peers = []trace.Peer{{Rank: 0, Waiting: time.Minute}, {Rank: 1, Waiting: time.Second}}
	r := report{Ranks: make([]rank, 2)}
	r.sumTraffic([]trace.Batch{b})
	if got := r.Ranks[0].WaitedFor; got == nil || *got != 1 {
		t.Errorf("rank 0 has %+v, but waited for rank 1", r.Ranks[0])
	}
}
