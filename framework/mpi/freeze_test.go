package mpi_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mca/mca/cmd/mca/testdata/traffic"
	"github.com/mca/mca/framework"
	jobs "github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/params"
)

func reconfigure(ctx context.Context, dir, settings string) error {
	r := jobs.Request{Reopen: true}
	for _, s := range strings.Fields(settings) {
		name, value, _ := strings.Cut(s, "=")
		source := params.Source{Kind: params.FromReconfigure}
		r.Settings = append(r.Settings, params.Setting{Name: name, Value: value, Source: source})
	}
	_, err := must(jobs.Find(framework.NewSettings(nil, nil), dir)).Do(ctx, r)
	return err
}

func TestReconfigureWithoutSafePoints(t *testing.T) {
	changes := []string{
		"btl=tcp", "btl=shm btl_shm_copy=ring btl_shm_ring_size=16k", "coll_tuned_bcast_algorithm=scatter_allgather",
		"btl=tcp coll_tuned_allreduce_algorithm=tree", "btl=shm btl_shm_copy=auto btl_shm_ring_limit=1", "",
		"coll_tuned_allreduce_algorithm=auto coll_tuned_bcast_algorithm=auto",
	}
	for _, settings := range []string{"btl=shm", "btl=tcp mpi_check=true"} {
		dir := t.TempDir()
		var done atomic.Bool
		job(t, 5, settings+" checkpoint_dir="+dir, func(ctx context.Context, w *mpi.Comm) {
			failure := make(chan error, 1)
			if w.Rank() == 0 {
				go func() {
					defer done.Store(true)
					defer close(failure)
					for i := 0; i < 4*len(changes) && len(failure) == 0; i++ {
						if err := reconfigure(ctx, dir, changes[i%len(changes)]); err != nil {
							failure <- err
						}
					}
				}()
			}
			p := must(traffic.New(ctx, w))
			for step := 0; !must(mpi.BcastValue(ctx, w, done.Load(), 0)); step++ {
				must(p.Step(ctx, step))
			}
			equal(w.Transport((w.Rank()+1)%w.Size()), "shm")
			check(p.Close(ctx))
			if w.Rank() == 0 {
				check(<-failure)
			}
		})
	}
}

// Rank 0 has begun a broadcast with one algorithm, and the others begin it only after the change to another.
func TestCollectiveKeepsItsAlgorithm(t *testing.T) {
	dir, begun, changed := t.TempDir(), make(chan struct{}), make(chan struct{})
	job(t, 3, "btl=tcp checkpoint_dir="+dir, func(ctx context.Context, w *mpi.Comm) {
		switch w.Rank() {
		case 1:
			<-begun
			check(reconfigure(ctx, dir, "btl=shm coll_tuned_bcast_algorithm=scatter_allgather"))
			close(changed)
		case 2:
			<-changed
		}
		var sends []bool // A tree's leaf sends nothing, and in the other algorithm rank 1 does.
		for i := range 3 {
			told, before := []int{7 + w.Rank(), 8, 9}, bytesSent(ctx, dir, w.Rank())
			check(mpi.Bcast(ctx, w, told, 0))
			equal(told, []int{7, 8, 9})
			sends = append(sends, bytesSent(ctx, dir, w.Rank()) > before)
			if w.Rank() == 0 && i == 0 {
				close(begun)
				<-changed
			}
		}
		if w.Rank() == 1 {
			equal([]bool{sends[0], sends[2]}, []bool{false, true})
		}
		check(mpi.Barrier(ctx, w))
	})
}

func bytesSent(ctx context.Context, dir string, rank int) uint64 {
	return must(must(jobs.Find(framework.NewSettings(nil, nil), dir)).Status(ctx))[rank].BytesSent
}
