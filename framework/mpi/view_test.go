package mpi_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/mca/mca/framework/mpi"
)

// A modelView is a way to make a view of a slice of some length, and the index of each of the view's elements.
type modelView struct {
	of      func([]int32) mpi.View[int32]
	length  int
	indices []int
}

// randomView returns a view of about so many elements, each of which is in it once.
func randomView(r *rand.Rand, about int) (m modelView) {
	run := func(offset, length int) {
		for i := range length {
			m.indices = append(m.indices, offset+i)
		}
	}
	switch r.IntN(3) {
	case 0:
		length := 1 + r.IntN(5)
		offset, count, stride := r.IntN(3), about/length, length+r.IntN(3)
		m.length = offset + count*stride
		if r.IntN(3) == 0 {
			offset, stride = offset+(count-1)*stride, -stride
		}
		for i := range count {
			run(offset+i*stride, length)
		}
		m.of = func(buf []int32) mpi.View[int32] { return mpi.Strided(buf, offset, count, length, stride) }
	case 1:
		var shape, start, size []int
		m.length, m.indices = 1, []int{0}
		for dims, d := 1+r.IntN(5), 0; d < dims; d++ {
			side := int(math.Pow(float64(about), 1/float64(dims))) + r.IntN(2)
			start, size = append(start, r.IntN(2)), append(size, side)
			shape = append(shape, start[d]+side+r.IntN(2))
			outer := m.indices
			m.length, m.indices = m.length*shape[d], nil
			for _, i := range outer {
				run(i*shape[d]+start[d], side)
			}
		}
		m.of = func(buf []int32) mpi.View[int32] { return mpi.Subarray(buf, shape, start, size) }
	default:
		var offsets, lengths []int
		for _, slot := range r.Perm(about / 20) {
			offset, length := 40*slot, r.IntN(41)
			offsets, lengths = append(offsets, offset), append(lengths, length)
			run(offset, length)
		}
		m.length = 2 * about
		m.of = func(buf []int32) mpi.View[int32] { return mpi.Indexed(buf, offsets, lengths) }
	}
	return m
}

func counting(from int32, length int) []int32 {
	buf := make([]int32, length)
	for i := range buf {
		buf[i] = from + int32(i)
	}
	return buf
}

// swapViews has each rank send one random view to the other, which receives it into another. Either may be a plain
// slice instead, and the message may be early, short or too long.
func swapViews(ctx context.Context, w *mpi.Comm, r *rand.Rand, about, tag int) {
	from, to := randomView(r, about), randomView(r, about)
	if r.IntN(4) == 0 {
		to = modelView{length: len(from.indices)}
		for i := range to.length {
			to.indices = append(to.indices, i)
		}
	}
	out, in := counting(0, from.length), counting(-1<<30, to.length)
	want, kept := slices.Clone(in), min(len(from.indices), len(to.indices))
	var packed []int32
	for i, index := range from.indices {
		packed = append(packed, out[index])
		if i < kept {
			want[to.indices[i]] = out[index]
		}
	}
	send := func() mpi.Request { return mpi.IsendView(ctx, w, from.of(out), other(w), tag) }
	if r.IntN(4) == 0 {
		send = func() mpi.Request { return mpi.Isend(ctx, w, packed, other(w), tag) }
	}
	var s mpi.Status
	var err error
	if to.of != nil && r.IntN(2) == 0 {
		posted := mpi.IrecvView(ctx, w, to.of(in), mpi.AnySource, tag)
		check(mpi.SendView(ctx, w, from.of(out), other(w), tag))
		s, err = posted.Wait()
	} else {
		sending := send()
		equal(must(mpi.Probe[int32](ctx, w, other(w), tag)).Count, len(packed))
		if to.of == nil {
			s, err = mpi.Recv(ctx, w, in, other(w), tag)
		} else {
			s, err = mpi.RecvView(ctx, w, to.of(in), other(w), tag)
		}
		must(sending.Wait())
	}
	if kept < len(packed) {
		is(err, mpi.ErrTruncated)
	} else {
		check(err)
	}
	equal(s, mpi.Status{Source: other(w), Tag: tag, Count: kept})
	equal(slices.Equal(in, want), true)
}

func TestViewsAgreeWithTheirModel(t *testing.T) {
	everyPath(t, func(ctx context.Context, w *mpi.Comm) {
		var goroutines sync.WaitGroup
		// These lengths are empty, eager, eager but copied directly, and in few and many fragments.
		for tag, about := range []int{0, 3, 200, 14_000, 20_000, 70_000} {
			goroutines.Go(func() {
				r := rand.New(rand.NewPCG(uint64(tag), 17))
				for range max(40-about/400, 4) {
					swapViews(ctx, w, r, about, tag)
				}
			})
		}
		goroutines.Wait()
	})
}

func TestALargeViewIsPackedInPieces(t *testing.T) {
	job(t, 1, "", func(ctx context.Context, w *mpi.Comm) {
		const count = 1 << 14
		buf := make([]byte, count*1024)
		allocated := bytesAllocated(func() {
			check(mpi.WaitAll(
				mpi.IsendView(ctx, w, mpi.Strided(buf, 0, count, 512, 1024), 0, 0),
				mpi.IrecvView(ctx, w, mpi.Strided(buf, 512, count, 512, 1024), 0, 0)))
		})
		equal(allocated < count*512/4, true)
	})
}

func TestViewsOutsideTheirSlices(t *testing.T) {
	job(t, 1, "", func(ctx context.Context, w *mpi.Comm) {
		memory := make([]int32, 30)
		buf, ints := memory[10:20], func(v ...int) []int { return v }
		for _, c := range []struct {
			view mpi.View[int32]
			want string
		}{
			{mpi.Strided(buf, 0, 4, 2, 3), "count 4, length 2 and stride 3 does not fit its slice of 10 elements"},
			{mpi.Strided(buf, -1, 1, 1, 1), "offset -1"},
			{mpi.Strided(buf, 2, 4, 1, -1), "stride -1"},
			{mpi.Strided(buf, 0, -1, 1, 1), "count -1 and length 1, but neither may be negative"},
			{mpi.Strided(buf, 0, 0, -1, 1), "length -1"},
			{mpi.Strided(buf, 0, 5, 1, 1<<62), "does not fit"},
			{mpi.Strided(buf, math.MaxInt, 1, 1, 1), "does not fit"},
			{mpi.Strided(buf, 0, 1<<59, 1, 0), "too many elements"},
			{mpi.Subarray(buf, ints(3, 4), ints(0, 0), ints(1, 1)), "shape [3 4] does not fit its slice of 10"},
			{mpi.Subarray(buf, ints(2, 5), ints(0, 3), ints(1, 3)), "does not fit its shape [2 5] in dimension 1"},
			{mpi.Subarray(buf, ints(2, 5), ints(0), ints(1, 3)), "2 dimensions in its shape, but 1 in its start"},
			{mpi.Subarray(buf, ints(1<<32, 1<<32), ints(0, 0), ints(1, 1)), "does not fit its slice"},
			{mpi.Indexed(buf, ints(0, 8), ints(1, 3)), "run 1 of the Indexed view, with offset 8 and length 3"},
			{mpi.Indexed(buf, ints(1), ints(math.MaxInt)), "run 0"},
			{mpi.Indexed(buf, ints(1), nil), "1 offsets, but 0 lengths"},
		} {
			check(mpi.Send(ctx, w, counting(1, 30), 0, 0))
			fails(mpi.SendView(ctx, w, c.view, mpi.NoRank, 0), c.want)
			fails(errorOf(mpi.RecvView(ctx, w, c.view, 0, 0)), c.want)
			fails(mpi.WaitAll(mpi.IsendView(ctx, w, c.view, 0, 0)), "mpi.IsendView: ")
			fails(mpi.WaitAll(mpi.IrecvView(ctx, w, c.view, 0, 0)), "mpi.IrecvView: ")
			equal(memory, make([]int32, 30))
			must(mpi.Recv(ctx, w, make([]int32, 30), 0, 0))
		}
		fails(mpi.SendView(ctx, w, mpi.Strided([]string{"a"}, 0, 1, 1, 1), 0, 0), "has pointers in it")
		equal(must(mpi.RecvView(ctx, w, mpi.View[int]{}, mpi.NoRank, 0)).Source, mpi.NoRank)
	})
}

func TestViewsCanBeCancelled(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		brief, cancel := context.WithCancel(ctx)
		view := mpi.Strided(make([]int32, 1<<16), 0, 1<<15, 1, 2)
		requests := []mpi.Request{mpi.IsendView(brief, w, view, other(w), 1), mpi.IrecvView(brief, w, view, other(w), 2)}
		cancel()
		for _, r := range requests {
			is(errorOf(r.Wait()), context.Canceled)
		}
		check(mpi.Barrier(ctx, w))
		swapViews(ctx, w, rand.New(rand.NewPCG(1, 1)), 1<<15, 1)
	})
}

func TestCheckComparesTheTypesOfViews(t *testing.T) {
	job(t, 2, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		ints, floats := mpi.Strided(counting(0, 9), 0, 3, 1, 3), mpi.Strided(make([]float32, 6), 0, 3, 1, 2)
		for range 3 {
			check(mpi.SendView(ctx, w, ints, other(w), 0))
		}
		fails(errorOf(mpi.RecvView(ctx, w, floats, other(w), 0)), "the types differ")
		fails(mpi.WaitAll(mpi.IrecvView(ctx, w, floats, other(w), 0)), "the types differ")
		must(mpi.RecvView(ctx, w, ints, other(w), 0))
	})
}
