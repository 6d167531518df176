// Samplesort is a distributed sample sort. Each rank sorts its own keys. Evenly spaced samples of them
// then choose a range of values for each rank, and one exchange sends every key to the rank whose
// range it is in.
//
//	mca run -n 4 bin/samplesort -keys 10000000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/mpi"
)

var total = flag.Int("keys", 1_000_000, "how many keys to sort, on all ranks together")

func main() {
	flag.Parse()
	mpi.Main(run)
}

func run(ctx context.Context, world *mpi.Comm) error {
	first, count := mpi.Block(max(*total, 0), world.Size(), world.Rank())
	keys := make([]uint64, count)
	for i := range keys {
		keys[i] = rand.NewPCG(uint64(first+i), 0).Uint64()
	}
	keys, err := sampleSort(ctx, world, keys)
	if err != nil {
		return err
	}
	return verify(ctx, world, keys)
}

func sampleSort(ctx context.Context, world *mpi.Comm, keys []uint64) ([]uint64, error) {
	n := world.Size()
	slices.Sort(keys)
	var mine []uint64
	for i := 0; i < n && len(keys) > 0; i++ {
		mine = append(mine, keys[i*len(keys)/n])
	}
	all, err := mpi.Allgatherv(ctx, world, mine)
	if err != nil {
		return nil, err
	}
	samples := slices.Sorted(slices.Values(slices.Concat(all...)))

	buckets := make([][]uint64, n)
	for rank := 0; rank < n-1 && len(samples) > 0; rank++ {
		end, _ := slices.BinarySearch(keys, samples[(rank+1)*len(samples)/n])
		buckets[rank], keys = keys[:end], keys[end:]
	}
	buckets[n-1] = keys
	if buckets, err = mpi.Alltoallv(ctx, world, buckets); err != nil {
		return nil, err
	}
	keys = slices.Concat(buckets...)
	slices.Sort(keys)
	return keys, nil
}

// verify checks the order between ranks, and prints a checksum that depends on each key's position.
func verify(ctx context.Context, world *mpi.Comm, keys []uint64) error {
	largestBefore, offset := []uint64{0}, []int{0}
	largest := slices.Max(append([]uint64{0}, keys...))
	if err := mpi.Exscan(ctx, world, []uint64{largest}, largestBefore, mpi.Max); err != nil {
		return err
	}
	if err := mpi.Exscan(ctx, world, []int{len(keys)}, offset, mpi.Sum); err != nil {
		return err
	}
	if len(keys) > 0 && keys[0] < largestBefore[0] {
		return errors.New("an earlier rank has a larger key")
	}
	sums := []uint64{uint64(len(keys)), 0}
	for i, key := range keys {
		sums[1] += key * uint64(offset[0]+i+1)
	}
	err := mpi.Reduce(ctx, world, sums, sums, mpi.Sum, 0)
	if err == nil && world.Rank() == 0 {
		fmt.Printf("sorted %d keys\nchecksum %016x\n", sums[0], sums[1])
	}
	return err
}
