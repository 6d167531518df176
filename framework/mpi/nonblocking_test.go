package mpi_test

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	jobs "github.com/mca/mca/framework/job"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/params"
)

// scramble neither commutes nor associates, so any tree but the promised one gives another result.
func scramble(dst, a, b []uint64) {
	for i := range dst {
		dst[i] = 3*a[i] + 5*b[i]
	}
}

// A modelCall is a collective on all ranks. It works out each rank's buffers serially.
type modelCall struct {
	name          string
	id, n, root   int
	length        int
	blocking      bool
	inPlace, vary bool
}

// block returns what goes from one rank to another.
func (m modelCall) block(from, to int) []uint64 {
	length := m.length
	if m.vary {
		length *= (from + 2*to + m.id) % 3
	}
	block := make([]uint64, length)
	for i := range block {
		block[i] = uint64(m.id)<<48 | uint64(from)<<40 | uint64(to)<<32 | uint64(i)
	}
	return block
}

// blocks returns a block for each rank back to back, and their lengths.
func (m modelCall) blocks(of func(rank int) []uint64) (all []uint64, counts []int) {
	for rank := range m.n {
		block := of(rank)
		all, counts = append(all, block...), append(counts, len(block))
	}
	return all, counts
}

func (m modelCall) reduced(first, n int) []uint64 {
	if n == 1 {
		return m.block(first, 0)
	}
	p := 1 << (bits.Len(uint(n-1)) - 1)
	left := m.reduced(first, p)
	scramble(left, left, m.reduced(first+p, n-p))
	return left
}

// buffers returns what a rank sends and what it must receive, with the counts of whichever have blocks.
func (m modelCall) buffers(r int) (send, want []uint64, sendCounts, recvCounts []int) {
	switch m.name {
	case "bcast":
		want = m.block(m.root, 0)
	case "reduce", "allreduce":
		send, want = m.block(r, 0), m.reduced(0, m.n)
	case "gather", "allgather":
		send = m.block(r, 0)
		want, recvCounts = m.blocks(func(from int) []uint64 { return m.block(from, 0) })
	case "scatter":
		want = m.block(m.root, r)
		if r == m.root {
			send, sendCounts = m.blocks(func(to int) []uint64 { return m.block(r, to) })
		}
	case "alltoall":
		send, sendCounts = m.blocks(func(to int) []uint64 { return m.block(r, to) })
		want, recvCounts = m.blocks(func(from int) []uint64 { return m.block(from, r) })
	}
	if r != m.root && (m.name == "reduce" || m.name == "gather") {
		want, recvCounts = nil, nil
	}
	return send, want, sendCounts, recvCounts
}

// begin makes or starts the call, and returns a function that waits for it and checks the result.
func (m modelCall) begin(ctx context.Context, w *mpi.Comm) (finish func()) {
	send, want, sendCounts, recvCounts := m.buffers(w.Rank())
	recv := make([]uint64, len(want))
	if m.name == "bcast" && w.Rank() == m.root {
		copy(recv, want)
	} else if m.inPlace && len(send) == len(recv) {
		recv = send
	}
	var request mpi.Request
	switch {
	case m.vary:
		check(m.runInto(ctx, w, send, sendCounts, recv, recvCounts))
	case m.blocking && m.name == "allreduce":
		check(mpi.Allreduce(ctx, w, send, recv, scramble))
	default:
		request = m.start(ctx, w, send, recv)
	}
	return func() {
		must(request.Wait())
		if !slices.Equal(recv, want) {
			panic(fmt.Sprintf("%+v gave a wrong result", m))
		}
	}
}

func (m modelCall) start(ctx context.Context, w *mpi.Comm, send, recv []uint64) mpi.Request {
	switch m.name {
	case "bcast":
		return mpi.Ibcast(ctx, w, recv, m.root)
	case "reduce":
		return mpi.Ireduce(ctx, w, send, recv, scramble, m.root)
	case "allreduce":
		return mpi.Iallreduce(ctx, w, send, recv, scramble)
	case "gather":
		return mpi.Igather(ctx, w, send, recv, m.root)
	case "allgather":
		return mpi.Iallgather(ctx, w, send, recv)
	case "scatter":
		return mpi.Iscatter(ctx, w, send, recv, m.root)
	case "alltoall":
		return mpi.Ialltoall(ctx, w, send, recv)
	}
	return mpi.Ibarrier(ctx, w)
}

func (m modelCall) runInto(
	ctx context.Context, w *mpi.Comm, send []uint64, sendCounts []int, recv []uint64, recvCounts []int,
) error {
	switch m.name {
	case "gather":
		return mpi.GathervInto(ctx, w, send, recv, recvCounts, m.root)
	case "allgather":
		return mpi.AllgathervInto(ctx, w, send, recv, recvCounts)
	case "scatter":
		return mpi.ScattervInto(ctx, w, send, sendCounts, recv, m.root)
	}
	return mpi.AlltoallvInto(ctx, w, send, sendCounts, recv, recvCounts)
}

func randomCall(random *rand.Rand, id, n int) modelCall {
	names := []string{"barrier", "bcast", "reduce", "allreduce", "allreduce", "gather", "allgather", "scatter", "alltoall"}
	kind := random.IntN(len(names))
	m := modelCall{
		name: names[kind], id: id, n: n, root: random.IntN(n), length: []int{0, 1, 1, 3, 70, 5000}[random.IntN(6)],
		blocking: random.IntN(3) == 0, inPlace: random.IntN(3) == 0,
	}
	m.vary = m.blocking && kind >= slices.Index(names, "gather")
	return m
}

// overlapAtRandom makes the same calls on all ranks. Each rank waits for them when and how it likes.
func overlapAtRandom(ctx context.Context, w *mpi.Comm, seed uint64, calls int) {
	shared, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(1+w.Rank())))
	var pending []func()
	var waiters sync.WaitGroup
	for id := range calls {
		pending = append(pending, randomCall(shared, id, w.Size()).begin(ctx, w))
		for len(pending) > 0 && (own.IntN(3) == 0 || id == calls-1) {
			i := own.IntN(len(pending))
			if own.IntN(4) == 0 {
				waiters.Go(pending[i])
			} else {
				pending[i]()
			}
			pending = slices.Delete(pending, i, i+1)
		}
	}
	waiters.Wait()
}

func TestOverlappingCollectivesMatchASerialModel(t *testing.T) {
	forced := func(pairs ...string) (settings string) {
		for _, pair := range pairs {
			settings += " coll_tuned_" + strings.Replace(pair, "=", "_algorithm=", 1)
		}
		return settings
	}
	for seed, c := range []struct {
		n        int
		settings string
	}{
		{1, ""}, {2, ""}, {5, ""}, {3, "btl=tcp"}, {3, "mpi_check=true"}, {3, "mpi_spin=0"},
		{3, "coll=shm"}, // It is no coll.Scheduler.
		{6, forced("alltoall=bruck", "bcast=scatter_allgather", "reduce=reduce_scatter_gather", "allgather=ring")},
		{4, forced("barrier=tree", "allreduce=tree", "gather=linear", "scatter=linear")},
	} {
		job(t, c.n, c.settings, func(ctx context.Context, w *mpi.Comm) {
			var other sync.WaitGroup
			dup := must(w.Dup(ctx))
			other.Go(func() { overlapAtRandom(ctx, dup, uint64(100+seed), 20) })
			overlapAtRandom(ctx, w, uint64(seed), 60)
			other.Wait()
		})
	}
}

func TestCollectivesAdvanceWhileRanksMakeNoCall(t *testing.T) {
	for _, settings := range []string{"btl=shm", "btl=tcp"} {
		done := make(chan struct{})
		job(t, 4, settings, func(ctx context.Context, w *mpi.Comm) {
			buf := slices.Repeat([]int{w.Rank()}, 100_000)
			request := mpi.Iallreduce(ctx, w, buf, buf, mpi.Sum)
			if w.Rank() == 0 {
				must(request.Wait())
				close(done)
			}
			<-done
			must(request.Wait())
			equal(buf[len(buf)-1], 6)
		})
	}
}

func TestCollectivesEndThroughTestAndWaitAny(t *testing.T) {
	job(t, 3, "", func(ctx context.Context, w *mpi.Comm) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		dup, sum, got := must(w.Dup(ctx)), []int{w.Rank()}, []int{0}
		requests := []mpi.Request{
			mpi.Irecv(ctx, w, got, (w.Rank()+2)%3, 0), mpi.Iallreduce(ctx, dup, sum, sum, mpi.Sum),
			mpi.Isend(ctx, w, []int{w.Rank()}, (w.Rank()+1)%3, 0), mpi.Ibarrier(ctx, dup),
		}
		check(dup.Close()) // What is under way must finish all the same.
		for barrier, done := mpi.Ibarrier(ctx, w), false; !done; {
			var err error
			_, done, err = barrier.Test()
			check(err)
		}
		for range requests {
			_, _, err := mpi.WaitAny(requests)
			check(err)
		}
		equal([]int{sum[0], got[0]}, []int{3, (w.Rank() + 2) % 3})
	})
}

func TestNonblockingCollectivesFail(t *testing.T) {
	for _, settings := range []string{"", "mpi_check=true", "coll=shm"} {
		job(t, 2, settings, func(ctx context.Context, w *mpi.Comm) {
			buf := []int{1, 2}
			fails(errorOf(mpi.Ibcast(ctx, w, buf, 2).Wait()), "mpi.Ibcast: root rank 2 is out of range")
			fails(errorOf(mpi.Iallgather(ctx, w, buf, buf).Wait()), "mpi.Iallgather: wrong buffer length")
			fails(errorOf(mpi.Ibarrier(ctx, nil).Wait()), "mpi.Ibarrier: the communicator is nil")
			must(mpi.Ibarrier(ctx, w).Wait())

			dup := must(w.Dup(ctx))
			bad := func(_, _, _ []int) { panic("no luck") }
			fails(errorOf(mpi.Iallreduce(ctx, dup, buf, buf, bad).Wait()), "mpi.Iallreduce: panic: no luck")

			dup = must(w.Dup(ctx))
			if w.Rank() == 0 {
				short, cancel := context.WithCancel(ctx)
				request := mpi.Ibarrier(short, dup)
				fails(mpi.SafePoint(ctx, w), "a request is pending")
				cancel()
				is(errorOf(request.Wait()), context.Canceled)
				fails(mpi.Barrier(ctx, dup), "broken, because an earlier Ibarrier failed")
			}
		})
	}
}

func TestRanksDisagreeOnANonblockingCollective(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		buf := make([]int, 1+w.Rank())
		fails(errorOf(mpi.Iallreduce(ctx, w, buf, buf, mpi.Sum).Wait()), "ranks disagree on the length")
	})
	job(t, 2, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		if w.Rank() == 0 {
			fails(mpi.Barrier(ctx, w), "rank 0 called Barrier, but rank 1 called Ibarrier")
		} else {
			fails(errorOf(mpi.Ibarrier(ctx, w).Wait()), "rank 1 called Ibarrier, but rank 0 called Barrier")
		}
		buf := make([]int, 4)
		fails(mpi.AlltoallvInto(ctx, w, make([]int, 4), []int{1, 1}, buf, []int{1, 2 - w.Rank()}),
			"rank 1 sends 1 elements to rank 0, which expects 2")
		check(mpi.Barrier(ctx, w))
	})
}

func TestStatusNamesTheCollective(t *testing.T) {
	dir := t.TempDir()
	job(t, 2, "checkpoint_dir="+dir, func(ctx context.Context, w *mpi.Comm) {
		if w.Rank() == 1 {
			// Rank 0 never joins in, and returns once it has seen this rank wait.
			fails(errorOf(mpi.Ibarrier(ctx, w).Wait()), "rank 0: its program returned")
			return
		}
		running := must(jobs.Find(framework.NewSettings(nil, nil), dir))
		for !strings.Contains(fmt.Sprint(must(running.Status(ctx))), "waiting in Ibarrier for rank 0") {
			runtime.Gosched()
		}
	})
}

// overlapping is a program whose steps use each kind of call here, on a communicator made by Sub.
func overlapping(ctx context.Context, w *mpi.Comm, moment func()) (string, error) {
	reversed := must(w.Sub(ctx, []int{2, 1, 0}))
	step, value, sum, all := 0, []uint64{uint64(w.Rank())}, []uint64{0}, make([]uint64, 3)
	must(mpi.Protect(ctx, w, checkpoint.Replicated("step", &step), checkpoint.Local("value", &value)))
	for ; step < 30; step++ {
		if err := mpi.SafePoint(ctx, w); err != nil {
			return "", err
		}
		if w.Rank() == 0 {
			moment()
		}
		reducing := mpi.Iallreduce(ctx, reversed, value, sum, scramble)
		check(mpi.AllgathervInto(ctx, reversed, value, all, []int{1, 1, 1}))
		check(mpi.WaitAll(mpi.Ibarrier(ctx, w), reducing))
		value[0] = sum[0] + all[w.Rank()]
	}
	return fmt.Sprint(value), nil
}

func TestOverlapAcrossRestarts(t *testing.T) {
	sameWhenDisturbed(t, overlapping, func() int { return 3 }, func(*snapshot.Manifest) {})
}

func TestOverlapAcrossAReconfiguration(t *testing.T) {
	var results []string
	for _, want := range []string{"shm", "tcp"} {
		tool := &tool{dir: t.TempDir()}
		job(t, 3, "checkpoint_dir="+tool.dir, func(ctx context.Context, w *mpi.Comm) {
			result := must(overlapping(ctx, w, sync.OnceFunc(func() {
				if want == "tcp" {
					setting := params.Setting{Name: "btl", Value: want, Source: params.Source{Kind: params.FromReconfigure}}
					tool.ask(jobs.Request{Reopen: true, Settings: []params.Setting{setting}})
					must(must(jobs.Find(framework.NewSettings(nil, nil), tool.dir)).Status(ctx))
				}
			})))
			if w.Rank() == 0 {
				equal(w.Transport(1), want)
				results = append(results, result)
			}
		})
		check(tool.outcome())
	}
	equal(results[1], results[0])
}

func TestOverlapAndIntoAllocateNothing(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		const runs = 100
		send, recv, counts := make([]float64, 1<<14), make([]float64, 1<<14), []int{3, 3}
		calls := func() {
			check(mpi.WaitAll(
				mpi.Iallreduce(ctx, w, send[:1], recv[:1], mpi.Sum), mpi.Iallreduce(ctx, w, send[1:], recv[1:], mpi.Sum)))
			check(mpi.GathervInto(ctx, w, send[:3], recv, counts, 0))
			check(mpi.ScattervInto(ctx, w, send, counts, recv[:3], 1))
			check(mpi.AllgathervInto(ctx, w, send[:3], recv, counts))
			check(mpi.AlltoallvInto(ctx, w, send, counts, recv, counts))
		}
		for range 3 * runs { // The pools fill.
			calls()
		}
		if w.Rank() == 0 {
			equal(testing.AllocsPerRun(runs-1, calls), 0)
			return
		}
		for range runs {
			calls()
		}
	})
}

func BenchmarkIallreduce(b *testing.B) {
	send, one, two := []float64{1}, []float64{0}, []float64{0}
	repeat(b, func(ctx context.Context, first, second *mpi.Comm) error {
		return mpi.WaitAll(mpi.Iallreduce(ctx, first, send, one, mpi.Sum), mpi.Iallreduce(ctx, second, send, two, mpi.Sum))
	})
}
