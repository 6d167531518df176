package mpi_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

func other(w *mpi.Comm) int { return w.Size() - 1 - w.Rank() }

// In these tests each rank sends to the other, so that they hold for a rank and itself too.

func TestSizesExpectedAndNot(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		for _, size := range []int{0, 1, 32, 33, 1024, 1025, 16384, 16385, 16500, 65536, 65537, 1 << 20, 4<<20 + 1} {
			out, want, in := testjob.Pattern(w.Rank(), size), testjob.Pattern(other(w), size), make([]byte, size+3)
			posted := mpi.Irecv(ctx, w, in, other(w), 1)
			check(mpi.Barrier(ctx, w))
			check(mpi.Send(ctx, w, out, other(w), 1))
			equal(must(posted.Wait()), mpi.Status{Source: other(w), Tag: 1, Count: size})
			equal(bytes.Equal(in, append(want, 0, 0, 0)), true)

			sending := mpi.Isend(ctx, w, out, other(w), math.MaxInt32)
			equal(must(mpi.Probe[byte](ctx, w, mpi.AnySource, mpi.AnyTag)),
				mpi.Status{Source: other(w), Tag: math.MaxInt32, Count: size})
			got, _, err := mpi.RecvSlice[byte](ctx, w, mpi.AnySource, mpi.AnyTag)
			check(err)
			equal(bytes.Equal(got, want), true)
			must(sending.Wait())
		}
	})
}

func TestTruncation(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		for _, c := range [][2]int{{8, 0}, {8, 7}, {1 << 20, 0}, {1 << 20, 100}, {1 << 20, 300_000}, {5, 5}} {
			out, in := testjob.Pattern(0, c[0]), make([]byte, c[1]+1)
			s, err := mpi.Sendrecv(ctx, w, out, other(w), 0, in[:c[1]], other(w), 0)
			if c[0] > c[1] {
				is(err, mpi.ErrTruncated)
			} else {
				check(err)
			}
			equal(s.Count, c[1])
			equal(bytes.Equal(in, append(out[:c[1]:c[1]], 0)), true)
		}
	})
}

func TestCancellationTakesNothing(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		long, got := make([]byte, 1<<20), make([]int, 1)
		requests := []mpi.Request{
			mpi.Isend(brief, w, long, other(w), 1),
			mpi.Issend(brief, w, got[:0], other(w), 1),
			mpi.Irecv(brief, w, got, other(w), 2),
		}
		for _, r := range requests {
			is(errorOf(r.Wait()), context.DeadlineExceeded)
		}
		//nolint:errorlint // The error must not be wrapped.
		equal(mpi.Send(brief, w, got, other(w), 1) == context.DeadlineExceeded, true)
		check(mpi.Barrier(ctx, w))
		check(mpi.Send(ctx, w, []int{42}, other(w), 2))
		equal(must(mpi.Recv(ctx, w, got, mpi.AnySource, mpi.AnyTag)).Tag, 2)
		equal(got[0], 42)
	})
}

// Whoever wins the race, both sides must agree on whether the message went.
func TestCancellationRacesWithMatching(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		out, in := make([]byte, 100_000), make([]byte, 100_000)
		for i := range 100 {
			sendCtx, cancelSend := context.WithTimeout(ctx, time.Duration(i*7%300)*time.Microsecond)
			recvCtx, cancelRecv := context.WithTimeout(ctx, time.Duration(i*13%300)*time.Microsecond)
			send, recv := mpi.Isend(sendCtx, w, out, other(w), i), mpi.Irecv(recvCtx, w, in, other(w), i)
			sent, received := []bool{errorOf(send.Wait()) == nil}, errorOf(recv.Wait()) == nil
			cancelSend()
			cancelRecv()
			must(mpi.Sendrecv(ctx, w, sent, other(w), 999, sent, other(w), 999))
			equal(received, sent[0])
		}
	})
}

func TestManyGoroutines(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		check(testjob.Each(ctx, 24, func(ctx context.Context, tag int) error {
			for i := range 30 {
				size := []int{8, 3000, 70_000}[(tag+i)%3]
				out, in := testjob.Pattern(tag*100+i, size), make([]byte, size)
				if _, err := mpi.Sendrecv(ctx, w, out, other(w), tag, in, mpi.AnySource, tag); err != nil || !bytes.Equal(in, out) {
					return fmt.Errorf("message %d is wrong: %w", i, err)
				}
			}
			return nil
		}))
	})
}

func TestPendingSendsDoNotBlockOthers(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		const n = 6000 // That is more than the credit allows.
		data, in := testjob.Pattern(0, n+1024), make([]byte, 1024)
		var requests []mpi.Request
		for i := range n {
			requests = append(requests, mpi.Isend(ctx, w, data[i:][:1024], other(w), 1))
		}
		must(mpi.Sendrecv(ctx, w, data[:1], other(w), 2, in, other(w), 2))
		for i := range n {
			must(mpi.Recv(ctx, w, in, other(w), 1))
			equal(bytes.Equal(in, data[i:][:1024]), true)
		}
		check(mpi.WaitAll(requests...))
	})
}

func TestAThousandSmallSendsNeedNoReceive(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		buf := make([]byte, 16<<10)
		var larger []mpi.Request // These must not use up the credit.
		for range 400 {
			larger = append(larger, mpi.Isend(ctx, w, buf, other(w), 0))
		}
		for range 1000 {
			check(mpi.Send(ctx, w, buf[:1024], other(w), 0))
		}
		check(mpi.Barrier(ctx, w))
		for range 1400 {
			must(mpi.Recv(ctx, w, make([]byte, len(buf)), other(w), 0))
		}
		check(mpi.WaitAll(larger...))
	})
}

// The sender never waits, and so never polls for the credit that comes back.
func TestCreditReachesARankThatOnlySends(t *testing.T) {
	bothEnds(t, func(ctx context.Context, first, second *mpi.Comm) (err error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		for buf, i := make([]byte, 16<<10), 0; i < 1000 && err == nil; i++ {
			if err = mpi.Send(ctx, first, buf, 1, 0); err == nil {
				_, err = mpi.Recv(ctx, second, buf, 0, 0)
			}
		}
		return err
	})
}

func TestSendProgressesWhileSenderComputes(t *testing.T) {
	for _, settings := range []string{"btl=tcp", "btl=shm", "btl_shm_copy=ring"} {
		received := make(chan struct{})
		job(t, 2, settings, func(ctx context.Context, w *mpi.Comm) {
			buf := make([]byte, 64<<20)
			if w.Rank() == 1 {
				must(mpi.Recv(ctx, w, buf, 0, 0))
				close(received)
				return
			}
			r := mpi.Isend(ctx, w, buf, 1, 0)
			<-received
			must(r.Wait())
		})
	}
}

// Rank 0 posts receives and has others send, in a random order. Each receive
// must get the message that a plain list of unmatched calls predicts.
func TestMatchingAgainstModel(t *testing.T) {
	type step struct{ post, source, tag, size int }
	matches := func(r, m step) bool {
		return (r.source == mpi.AnySource || r.source == m.source) && (r.tag == mpi.AnyTag || r.tag == m.tag)
	}
	rapid.Check(t, func(rt *rapid.T) {
		steps := rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) step {
			s := step{rapid.IntRange(0, 1).Draw(rt, "post"), 0, 0, rapid.SampledFrom([]int{1, 9000}).Draw(rt, "size")}
			s.source = rapid.SampledFrom([]int{0, 1, 2, mpi.AnySource}[:3+s.post]).Draw(rt, "source")
			s.tag = rapid.SampledFrom([]int{0, 1, 2, mpi.AnyTag}[:3+s.post]).Draw(rt, "tag")
			return s
		}), 20, 80).Draw(rt, "steps")
		want := map[int]int{} // It maps a receive's step to the step of its message.
		var waiting []int
		for i, s := range steps {
			j := slices.IndexFunc(waiting, func(j int) bool {
				return s.post != steps[j].post && (s.post == 1 && matches(s, steps[j]) || s.post == 0 && matches(steps[j], s))
			})
			if j < 0 {
				waiting = append(waiting, i)
				continue
			}
			if s.post == 1 {
				want[i] = waiting[j]
			} else {
				want[waiting[j]] = i
			}
			waiting = slices.Delete(waiting, j, j+1)
		}
		btl := rapid.SampledFrom([]string{"shm", "tcp"}).Draw(rt, "btl")
		err := jobOn(t, testjob.OneHost(3), t.Output(), "btl="+btl, func(ctx context.Context, w *mpi.Comm) {
			pace := must(w.Dup(ctx))
			leftover, cancel := context.WithCancel(ctx)
			defer cancel()
			requests, buffers := map[int]mpi.Request{}, map[int][]int{}
			for i, s := range steps {
				switch {
				case s.post == 1 && w.Rank() == 0:
					buffers[i] = make([]int, 9000)
					requests[i] = mpi.Irecv(leftover, w, buffers[i], s.source, s.tag)
				case s.post == 0 && w.Rank() == s.source:
					requests[i] = mpi.Isend(leftover, w, slices.Repeat([]int{i}, s.size), 0, s.tag)
					check(mpi.Send(ctx, pace, []int{}, 0, 0)) // This arrives after the message above.
				}
				if s.post == 0 && w.Rank() == 0 {
					must(mpi.Recv(ctx, pace, []int{}, s.source, 0))
				}
				check(mpi.Barrier(ctx, pace))
			}
			cancel()
			for i, r := range requests {
				s, err := r.Wait()
				if m, matched := want[i]; matched {
					check(err)
					equal([]int{buffers[i][0], s.Source, s.Tag, s.Count}, []int{m, steps[m].source, steps[m].tag, steps[m].size})
				} else if steps[i].post == 1 {
					is(err, context.Canceled)
				}
			}
		})
		if err != nil {
			rt.Fatal(err)
		}
	})
}

func TestAllRanksDialAtOnce(t *testing.T) {
	for range 200 {
		var ready sync.WaitGroup
		ready.Add(4)
		job(t, 4, "btl=tcp", func(ctx context.Context, w *mpi.Comm) {
			ready.Done()
			ready.Wait()
			var sends []mpi.Request
			for i := range 3 * w.Size() {
				sends = append(sends, mpi.Isend(ctx, w, []int{i / w.Size()}, i%w.Size(), 0))
			}
			for i := range 3 * w.Size() {
				got := []int{-1}
				must(mpi.Recv(ctx, w, got, i%w.Size(), 0))
				equal(got[0], i/w.Size())
			}
			check(mpi.WaitAll(sends...))
		})
	}
}

func TestRequests(t *testing.T) {
	job(t, 1, "", func(ctx context.Context, w *mpi.Comm) {
		a, b := make([]int, 2), make([]int, 2)
		rs := []mpi.Request{mpi.Irecv(ctx, w, a, 0, 1), mpi.Irecv(ctx, w, b, 0, 2), mpi.Irecv(ctx, w, b, mpi.NoRank, 2)}
		next := func(index, tag int) {
			i, s, err := mpi.WaitAny(rs)
			check(err)
			equal([]int{i, s.Tag}, []int{index, tag})
		}
		next(2, mpi.AnyTag)
		_, done, _ := rs[0].Test()
		_, found, _ := mpi.Iprobe[int](ctx, w, 0, 3)
		equal(done || found, false)
		check(mpi.Send(ctx, w, []int{7}, 0, 2))
		next(1, 2)

		synchronous := mpi.Issend(ctx, w, []int{8}, 0, 3)
		for !found {
			_, found, _ = mpi.Iprobe[int](ctx, w, 0, 3)
		}
		_, done, _ = synchronous.Test()
		equal(done, false)
		last := mpi.Irecv(ctx, w, b, 0, 3)
		check(mpi.WaitAll(synchronous, last))
		equal(must(last.Wait()).Count, 1) // Waiting again gives the same status.

		check(mpi.Ssend(ctx, w, []int{9}, 0, 1))
		next(0, 1)
		next(-1, 0)
		equal([][]int{a, b}, [][]int{{9, 0}, {8, 0}})
	})
}

func TestValues(t *testing.T) {
	type task struct {
		Name  string
		Costs map[string][]float64
		Next  *task
	}
	type opaque struct{ z complex128 }
	job(t, 3, "", func(ctx context.Context, w *mpi.Comm) {
		mine := task{fmt.Sprint(w.Rank()), map[string][]float64{"a": {1.5}}, nil}
		check(mpi.SendValue(ctx, w, mine, other(w), 0))
		check(mpi.SendValue(ctx, w, []opaque{{1i}}, other(w), 0))
		check(mpi.SendValue(ctx, w, "text", other(w), 0))
		got, _, err := mpi.RecvValue[task](ctx, w, other(w), 0)
		check(err)
		equal(got, task{fmt.Sprint(other(w)), mine.Costs, nil})
		raw, _, err := mpi.RecvValue[[]opaque](ctx, w, other(w), 0)
		check(err)
		equal(raw, []opaque{{1i}})
		_, _, err = mpi.RecvValue[int](ctx, w, other(w), 0)
		fails(err, "is not a int")
		fails(mpi.SendValue(ctx, w, struct{ F func() }{}, 0, 0), ".F is a func")

		equal(must(mpi.BcastValue(ctx, w, mine, 2)).Name, "2")
		equal(must(mpi.AllgatherValue(ctx, w, mine.Name)), []string{"0", "1", "2"})
		equal(len(must(mpi.GatherValue(ctx, w, mine, 1))), w.Rank()%2*3)
	})
}

func TestLongMessage(t *testing.T) {
	if os.Getenv("MCA_TEST_LONG") == "" {
		t.Skip("needs over 8 GiB of memory; run make test-long")
	}
	const size = 4<<30 + 1
	out, in := bytes.Repeat(testjob.Pattern(0, 1<<20+7), 4096)[:size], make([]byte, size)
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		var sending mpi.Request
		if w.Rank() == 0 {
			sending = mpi.Isend(ctx, w, out, other(w), 0)
		}
		if other(w) == 0 {
			clear(in)
			equal(must(mpi.Recv(ctx, w, in, 0, 0)).Count, size)
			equal(bytes.Equal(in, out), true)
		}
		must(sending.Wait())
	})
}
