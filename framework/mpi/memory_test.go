package mpi_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/components/memory/uffd"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/mpi"
)

const bufferSize = 1 << 20

func mapAt(address unsafe.Pointer, how int) []byte {
	p := must(unix.MmapPtr(-1, 0, address, bufferSize,
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|how))
	return unsafe.Slice((*byte)(p), bufferSize)
}

// mappingsOf counts the process's mappings of a file.
func mappingsOf(inode uint64) (n int) {
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/maps")))) {
		if f := strings.Fields(line); f[4] == fmt.Sprint(inode) && strings.Contains(line, "mca-alloc") {
			n++
		}
	}
	return n
}

// pass sends buf, filled with a byte, from rank 0, and checks it on rank 1.
func pass(ctx context.Context, w *mpi.Comm, buf []byte, fill byte) {
	want := bytes.Repeat([]byte{fill}, bufferSize)
	if w.Rank() == 0 {
		copy(buf, want)
		check(mpi.Send(ctx, w, buf, 1, 0))
		return
	}
	got := make([]byte, bufferSize)
	must(mpi.Recv(ctx, w, got, 0, 0))
	equal(bytes.Equal(got, want), true)
}

func cacheCounts(w *mpi.Comm) []uint64 {
	c := mpi.Counters(w)
	return []uint64{c["btl_shm_cache_hits"], c["btl_shm_cache_misses"], c["btl_shm_cache_evictions"]}
}

func TestNewMemoryAtAnOldAddress(t *testing.T) {
	for _, c := range []struct{ memory, release string }{
		{"none", "Free"}, {"none", "Unmap"}, {"alloc", "Free"}, {"alloc", "Unmap"},
		{"uffd", "Free"}, {"uffd", "Unmap"}, {"uffd", "munmap"}, {"uffd", "overlay"},
	} {
		t.Run(c.memory+"/"+c.release, func(t *testing.T) {
			if c.memory == "uffd" {
				m, err := uffd.Component.Open(t.Context(), framework.Settings{})
				if err != nil {
					t.Skip(err)
				}
				m.Close()
			}
			job(t, 2, "memory="+c.memory, func(ctx context.Context, w *mpi.Comm) {
				reuseAddress(ctx, w, c.release, c.memory != "none")
			})
		})
	}
}

func reuseAddress(ctx context.Context, w *mpi.Comm, release string, cached bool) {
	var buf []byte
	if w.Rank() == 0 && release == "Free" {
		buf = must(mpi.Alloc[byte](w, bufferSize))
	} else if w.Rank() == 0 {
		buf = must(mpi.Memory(w).Map(bufferSize))
	}
	file, _, _ := mpi.Memory(w).Locate(buf)
	pass(ctx, w, buf, 1)
	pass(ctx, w, buf, 2)
	check(mpi.Barrier(ctx, w)) // Rank 1 now maps nothing that could take the address.
	if w.Rank() == 0 {
		equal(mappingsOf(file.Inode) == 2, cached)
		address, how := unsafe.Pointer(&buf[0]), unix.MAP_FIXED_NOREPLACE
		switch release {
		case "Free":
			check(mpi.Free(w, buf))
		case "Unmap":
			check(mpi.Memory(w).Unmap(buf))
		case "munmap":
			check(unix.MunmapPtr(address, bufferSize))
		default:
			how = unix.MAP_FIXED
		}
		buf = mapAt(address, how)
		defer func() { check(unix.MunmapPtr(address, bufferSize)) }()
	}
	check(mpi.Barrier(ctx, w))
	pass(ctx, w, buf, 3)
	if w.Rank() == 0 {
		equal(mappingsOf(file.Inode), 0)
	} else if cached {
		equal(cacheCounts(w), []uint64{1, 1, 1})
	} else {
		equal(cacheCounts(w), []uint64{0, 0, 0})
	}
}

func TestCacheEvictsLeastRecentlyUsed(t *testing.T) {
	job(t, 2, "btl_shm_cache_size=2", func(ctx context.Context, w *mpi.Comm) {
		var buffers [3][]byte
		for i := range buffers {
			buffers[i] = must(mpi.Alloc[byte](w, bufferSize))
			equal(bytes.Count(buffers[i], []byte{0}), bufferSize)
		}
		for i, which := range []int{0, 1, 0, 2, 0, 1} {
			pass(ctx, w, buffers[which], byte(i))
		}
		if w.Rank() == 1 {
			equal(cacheCounts(w), []uint64{2, 4, 2})
		}
	})
}

func TestSharedArray(t *testing.T) {
	job(t, 3, "", func(ctx context.Context, w *mpi.Comm) {
		array := must(mpi.NewSharedArray[int32](ctx, w, 3))
		array.Data[w.Rank()] = int32(w.Rank() + 1)
		check(mpi.Barrier(ctx, w))
		equal(array.Data, []int32{1, 2, 3})
		check(array.Close())
		fails(errorOf(mpi.NewSharedArray[int](ctx, w, w.Rank())), "ranks disagree on the length")
	})
}
