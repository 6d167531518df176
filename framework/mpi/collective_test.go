package mpi_test

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mca/mca/framework/mpi"
)

// colltest checks the algorithms. These tests check the calls that lead to them.

func count(from, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = from + i
	}
	return s
}

// digits appends the digits of b to those of a, which does not commute.
func digits(dst, a, b [][2]int) {
	for i := range dst {
		dst[i] = [2]int{a[i][0]*b[i][1] + b[i][0], a[i][1] * b[i][1]}
	}
}

func TestCollectives(t *testing.T) {
	for _, settings := range []string{"", "coll=shm", "btl=tcp mpi_check=true"} {
		for _, n := range []int{1, 2, 5} {
			job(t, n, settings, func(ctx context.Context, w *mpi.Comm) {
				for root := range n {
					rooted(ctx, w, root)
				}
				unrooted(ctx, w)
			})
		}
	}
}

func rooted(ctx context.Context, w *mpi.Comm, root int) {
	n, r := w.Size(), w.Rank()
	buf := []int{r, r}
	check(mpi.Bcast(ctx, w, buf, root))
	equal(buf, []int{root, root})
	check(mpi.Bcast(ctx, w, []int{}, root))

	all := make([]int, 2*n)
	check(mpi.Gather(ctx, w, count(2*r, 2), all, root))
	check(mpi.Scatter(ctx, w, all, buf, root))
	equal(buf, count(2*r, 2))

	number := [][2]int{{r + 1, 10}}
	check(mpi.Reduce(ctx, w, number, number, digits, root))
	blocks := must(mpi.Gatherv(ctx, w, count(r, r), root))
	if r == root {
		equal(all, count(0, 2*n))
		equal(number[0][0], 12345/int(math.Pow10(5-n)))
		equal(blocks[n-1], count(n-1, n-1))
	}
	equal(must(mpi.Scatterv(ctx, w, blocks, root)), count(r, r))
}

func unrooted(ctx context.Context, w *mpi.Comm) {
	n, r := w.Size(), w.Rank()
	all := make([]int, n)
	all[r] = r
	check(mpi.Allgather(ctx, w, all[r:r+1], all))
	equal(all, count(0, n))
	all = count(r*n, n)
	check(mpi.Alltoall(ctx, w, all, all))
	equal(all[n-1], (n-1)*n+r)
	check(mpi.ReduceScatter(ctx, w, count(0, n), all[:1], mpi.Sum))
	equal(all[0], n*r)

	upTo, before := [][2]int{{r + 1, 10}}, [][2]int{{0, 1}}
	check(mpi.Exscan(ctx, w, upTo, before, digits))
	check(mpi.Scan(ctx, w, upTo, upTo, digits))
	equal([]int{before[0][0], upTo[0][0]}, []int{12345 / int(math.Pow10(5-r)), 12345 / int(math.Pow10(4-r))})

	equal(must(mpi.Allgatherv(ctx, w, count(r, r)))[n-1], count(n-1, n-1))
	out := make([][]int, n)
	for dest := range out {
		out[dest] = count(r, dest+2*r)
	}
	for source, got := range must(mpi.Alltoallv(ctx, w, out)) {
		equal(got, count(source, r+2*source))
	}
	equal(must(mpi.AllreduceValue(ctx, w, mpi.Loc[int]{Value: r % 2, Index: r}, mpi.MaxLoc)).Index, min(1, n-1))
	maxOfArrays := func(dst, a, b [][20]int) { mpi.Max(dst[0][:], a[0][:], b[0][:]) }
	equal(must(mpi.AllreduceValue(ctx, w, [20]int{19: r}, maxOfArrays))[19], n-1)
}

func TestSumsHaveTheSameBitsEverywhere(t *testing.T) {
	const n, longest = 7, 600_000 // The longest takes several segments of a long reduction.
	inputs := make([][]float64, n)
	random := rand.New(rand.NewPCG(1, 2))
	for r := range inputs {
		inputs[r] = make([]float64, longest)
		for i := range inputs[r] {
			inputs[r][i] = math.Ldexp(random.Float64()-0.5, random.IntN(40))
		}
	}
	var tree func(i, first, n int) float64
	tree = func(i, first, n int) float64 {
		if n == 1 {
			return inputs[first][i]
		}
		p := 1 << (bits.Len(uint(n-1)) - 1)
		return tree(i, first, p) + tree(i, first+p, n-p)
	}
	want := make([]float64, longest)
	for i := range want {
		want[i] = tree(i, 0, n)
	}
	for _, btl := range []string{"btl=shm ", "btl=tcp "} {
		for _, algorithm := range []string{
			"", "coll=shm", "coll_tuned_allreduce_algorithm=tree coll_tuned_reduce_algorithm=tree",
			"coll_tuned_allreduce_algorithm=recursive_doubling",
			"coll_tuned_allreduce_algorithm=reduce_scatter_allgather coll_tuned_reduce_algorithm=reduce_scatter_gather",
		} {
			job(t, n, btl+algorithm, func(ctx context.Context, w *mpi.Comm) {
				lengths := append(slices.Repeat([]int{50}, 20), 20_000)
				if btl == "btl=tcp " && algorithm == "" {
					lengths = append(lengths, longest)
				}
				for _, length := range lengths {
					all, one := make([]float64, length), make([]float64, length)
					check(mpi.Allreduce(ctx, w, inputs[w.Rank()][:length], all, mpi.Sum))
					check(mpi.Reduce(ctx, w, inputs[w.Rank()][:length], one, mpi.Sum, 5))
					equal(slices.Equal(all, want[:length]) && (w.Rank() != 5 || slices.Equal(one, all)), true)
				}
			})
		}
	}
}

func apply[T any](op mpi.Op[T], a, b T) T {
	x := []T{a}
	op(x, x, []T{b})
	return x[0]
}

func TestOperators(*testing.T) {
	nan, minusZero := math.NaN(), math.Copysign(0, -1)
	equal([]float64{apply(mpi.Min, 1, nan), apply(mpi.Max, nan, 1)}, []float64{nan, nan})
	equal([]float64{apply(mpi.Min, 0, minusZero), apply(mpi.Max, minusZero, 0)}, []float64{minusZero, 0})
	equal([]int{apply(mpi.Prod, 6, -3), apply(mpi.And, 0x306, 0x103)}, []int{-18, 0x102})
	equal([]int{apply(mpi.Or, 0x206, 0x103), apply(mpi.Xor, 0x306, 0x103)}, []int{0x307, 0x205})
	equal([]bool{apply(mpi.And, true, false), apply(mpi.Or, true, false), apply(mpi.Xor, true, true)},
		[]bool{false, true, false})
	equal(apply(mpi.Prod, 1i, 1i), -1)
	type loc = mpi.Loc[float64]
	equal([]loc{apply(mpi.MinLoc, loc{1, 5}, loc{1, 2}), apply(mpi.MinLoc, loc{0, 5}, loc{1, 2})},
		[]loc{{1, 2}, {0, 5}})
	equal(apply(mpi.MaxLoc, loc{9, 1}, loc{nan, 2}), loc{nan, 2})
}

func TestCommunicators(t *testing.T) {
	job(t, 6, "", func(ctx context.Context, w *mpi.Comm) {
		r := w.Rank()
		dup, half := must(w.Dup(ctx)), must(w.Split(ctx, r%3-1, -r))
		check(mpi.Send(ctx, dup, []int{1}, r, 0))
		check(mpi.Send(ctx, w, []int{2}, r, 0))
		got := []int{0}
		must(mpi.Recv(ctx, w, got, mpi.AnySource, mpi.AnyTag))
		equal(got[0], 2)
		equal(half == nil, r%3 == 0)
		if half != nil {
			equal([]int{half.Rank(), half.Size()}, []int{1 - r/3, 2})
			equal(must(mpi.Sendrecv(ctx, half, []int{r}, other(half), 0, got, mpi.AnySource, 0)).Source, other(half))
			equal(got[0], (r+3)%6)
		}
		check(half.Close())

		grid := must(mpi.NewGrid(w, []int{0, 0}, []bool{false, true}))
		up, down := grid.Shift(0, 1)
		left, right := grid.Shift(1, 1)
		equal(grid.Dims(), []int{3, 2})
		if r == 1 {
			equal([]int{up, down, left, right}, []int{mpi.NoRank, 3, 0, 0})
		}
		equal(must(mpi.AllreduceValue(ctx, must(grid.Line(ctx, 0)), r, mpi.Sum)), 6+3*(r%2))
		fails(errorOf(mpi.NewGrid(w, []int{4, 0}, nil)), "6 ranks do not fill")
		offset, length := mpi.Block(20, 6, r)
		equal([]int{offset, length}, [][]int{{0, 4}, {4, 4}, {8, 3}, {11, 3}, {14, 3}, {17, 3}}[r])
	})
}
