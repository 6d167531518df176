package mpi_test

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/mca/mca/framework/mpi"
)

// There are enough calls for coll shm to take over. The ranks go to sleep at once, and so have to be woken.
func TestMeetingsOfSleepingRanks(t *testing.T) {
	for _, n := range []int{3, 5} {
		job(t, n, "mpi_spin=0s", func(ctx context.Context, w *mpi.Comm) {
			send, recv := make([]int, n), make([]int, n)
			for i := range 400 {
				equal(must(mpi.AllreduceValue(ctx, w, i+w.Rank(), mpi.Max)), i+n-1)
				for peer := range send {
					send[peer] = i + 10*peer + 100*w.Rank()
				}
				check(mpi.Alltoall(ctx, w, send, recv))
				equal(recv[n-1], i+10*w.Rank()+100*(n-1))
				check(mpi.Allgather(ctx, w, send[:1], recv))
				equal(recv[1], i+100)
			}
		})
	}
}

func TestMeetingNamesARankThatReturned(t *testing.T) {
	t.Parallel()
	fails(jobOn(t, []string{"a", "a", "a"}, io.Discard, "", func(ctx context.Context, w *mpi.Comm) {
		for range 300 {
			check(mpi.Barrier(ctx, w))
		}
		if w.Rank() != 2 {
			check(mpi.Barrier(ctx, w))
		}
	}), "rank 2: its program returned")
}

func TestMeetingEndsWithItsContext(t *testing.T) {
	job(t, 2, "coll=shm checkpoint_dir="+t.TempDir(), func(ctx context.Context, w *mpi.Comm) {
		must(mpi.Protect(ctx, w))
		c := must(w.Dup(ctx))
		for range 600 {
			check(mpi.Barrier(ctx, c))
		}
		if w.Rank() == 0 {
			brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			is(mpi.Barrier(brief, c), context.DeadlineExceeded)
		}
		check(mpi.Barrier(ctx, w))
		check(c.Close())
		check(mpi.Checkpoint(ctx, w))
	})
}

func TestMeetingNeverJoinsDifferentCalls(t *testing.T) {
	job(t, 2, "coll=shm", func(ctx context.Context, w *mpi.Comm) {
		c, buf := must(w.Dup(ctx)), []int{1}
		for range 600 {
			check(mpi.Barrier(ctx, c))
		}
		if w.Rank() == 0 {
			fails(mpi.Allreduce(ctx, c, buf, nil, mpi.Sum), "wrong buffer length")
		}
		fails(mpi.Allreduce(ctx, c, buf, buf, mpi.Sum), "another collective call")
	})
}

// A Test may see the first message half written, and start to copy it out. The second receive must leave it alone.
func TestHalfCopiedMessageStaysWithItsReceive(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		ones, twos := slices.Repeat([]byte{1}, 32<<10), slices.Repeat([]byte{2}, 32<<10)
		for i := range 1000 {
			if w.Rank() == 0 {
				check(mpi.Barrier(ctx, w))
				check(mpi.Send(ctx, w, ones, 1, 0))
				check(mpi.Send(ctx, w, twos, 1, 0))
				continue
			}
			a, b := make([]byte, len(ones)), make([]byte, len(twos))
			first, second := mpi.Irecv(ctx, w, a, 0, 0), mpi.Irecv(ctx, w, b, 0, 0)
			check(mpi.Barrier(ctx, w))
			for range i % 8 {
				_, _, err := first.Test()
				check(err)
			}
			check(mpi.WaitAll(first, second))
			equal(bytes.Equal(a, ones) && bytes.Equal(b, twos), true)
		}
	})
}

// A message within the eager limit needs no receive, even if it is copied directly. Many are
// sent, of several lengths, so that every protocol has its turn and credit has to come back.
func TestEagerSendsNeedNoReceiveOnAnyProtocol(t *testing.T) {
	for _, settings := range []string{"", "btl_shm_ring_limit=4k"} {
		job(t, 2, settings, func(ctx context.Context, w *mpi.Comm) {
			for i := range 200 {
				buf := slices.Repeat([]byte{byte(i + w.Rank())}, 64<<10-i%3)
				check(mpi.Send(ctx, w, buf, other(w), 0))
				must(mpi.Recv(ctx, w, buf, other(w), 0))
				equal(slices.Min(buf), byte(i+other(w)))
				equal(slices.Max(buf), byte(i+other(w)))
			}
		})
	}
}

func TestClosedCommunicatorsGiveCreditBack(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		for round := range 20 {
			c := must(w.Dup(ctx))
			if round%2 == 0 && w.Rank() == 1 { // The messages come after the close, or before it.
				check(c.Close())
			}
			size := []int{1 << 10, 60 << 10}[round/2%2]
			for i := 0; i < 900<<10/size && w.Rank() == 0; i++ {
				check(mpi.Send(ctx, c, make([]byte, size), 1, 0))
			}
			check(mpi.Barrier(ctx, w))
			if round%2 == 1 || w.Rank() == 0 {
				check(c.Close())
			}
			check(mpi.Barrier(ctx, w)) // Two rounds at once would rightly run out of credit.
		}
	})
}

func TestNilContextLeavesTheRankUsable(t *testing.T) {
	job(t, 1, "", func(ctx context.Context, w *mpi.Comm) {
		var forgotten context.Context
		buf := []int{1}
		for _, call := range []func(){
			func() { _ = mpi.Send(forgotten, w, buf, 0, 0) },
			func() { _, _ = mpi.Recv(forgotten, w, buf, 0, 0) },
			func() { mpi.Isend(forgotten, w, buf, 0, 0) },
			func() { mpi.Irecv(forgotten, w, buf, 0, 0) },
			func() { _, _ = mpi.Sendrecv(forgotten, w, buf, 0, 0, buf, 0, 0) },
			func() { _, _ = mpi.Probe[int](forgotten, w, 0, 0) },
			func() { _ = mpi.Barrier(forgotten, w) },
		} {
			func() {
				defer func() { equal(recover() != nil, true) }()
				call()
			}()
			equal(must(mpi.Sendrecv(ctx, w, buf, 0, 0, buf, 0, 0)).Count, 1)
		}
	})
}

// A wildcard's guess at its next message must not take it from an earlier receive, or pass over an earlier message.
func TestWildcardsKeepTheirOrder(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		first, second := []int{0}, []int{0}
		for i := range 300 {
			if w.Rank() == 1 {
				check(mpi.Barrier(ctx, w))
				for k, tag := range []int{7, 7, 8 - i%2, 7} {
					check(mpi.Send(ctx, w, []int{k}, 0, tag))
				}
				continue
			}
			earlier := mpi.Irecv(ctx, w, first, 1, 7)
			check(mpi.Barrier(ctx, w))
			for k := 1; k <= 3; k++ {
				must(mpi.Recv(ctx, w, second, mpi.AnySource, mpi.AnyTag))
				equal(second[0], k)
			}
			must(earlier.Wait())
			equal(first[0], 0)
		}
	})
}
