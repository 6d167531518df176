package shmem_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/shmem"
)

func group(t *testing.T, n int, run func(ctx context.Context, g shmem.Group) error) {
	t.Helper()
	before, mesh := testjob.Resources(), testjob.NewMesh(n)
	err := testjob.Each(t.Context(), n, func(ctx context.Context, rank int) error {
		return run(ctx, mesh.Member(rank))
	})
	if err := errors.Join(err, testjob.Leaked(before)); err != nil {
		t.Fatal(err)
	}
}

func TestSegment(t *testing.T) {
	for _, backing := range []shmem.Backing{shmem.Auto, shmem.Memfd, shmem.File} {
		t.Run(string(backing), func(t *testing.T) {
			for _, n := range []int{1, 4} {
				dir := t.TempDir()
				group(t, n, func(ctx context.Context, g shmem.Group) error {
					plan := shmem.Plan{Backing: backing, Dir: dir}
					first, second := plan.Reserve(3), plan.Reserve(n)
					s, err := plan.Commit(ctx, g)
					if err != nil {
						return err
					}
					defer s.Close()
					mem := s.Bytes(second)
					mem[g.Rank()] = 7
					_, err = g.Allgather(ctx, nil)
					names, _ := os.ReadDir(dir)
					// Ranks in one process cannot map the segment at the same address.
					if !bytes.Equal(mem, bytes.Repeat([]byte{7}, n)) || !bytes.Equal(s.Bytes(first), make([]byte, 3)) ||
						uintptr(unsafe.Pointer(&mem[0]))%shmem.Alignment != 0 ||
						s.SameAddress() != (n == 1) || len(names) > 0 {
						return fmt.Errorf("%s: holds %v at %p, same address %v, files %v",
							backing, mem, mem, s.SameAddress(), names)
					}
					return err
				})
			}
		})
	}
}

func TestSegmentThatDoesNotFit(t *testing.T) {
	group(t, 3, func(ctx context.Context, g shmem.Group) error {
		plan := shmem.Plan{Backing: shmem.File}
		plan.Reserve(1 << 46)
		_, err := plan.Commit(ctx, g)
		if !errors.Is(err, shmem.ErrUnavailable) || !strings.Contains(err.Error(), "KiB are free") {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
}

func TestOneMemberCannotAttach(t *testing.T) {
	group(t, 3, func(ctx context.Context, g shmem.Group) error {
		var plan shmem.Plan
		plan.Reserve(1 + g.Rank()/2*1000)
		s, err := plan.Commit(ctx, g)
		if g.Rank() < 2 && err == nil {
			defer s.Close()
			err = s.Attached(2)
			if s.Attached(1-g.Rank()) != nil {
				return errors.New("the others do not share the segment")
			}
		}
		if !errors.Is(err, shmem.ErrUnavailable) {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
}

// The ring is on the heap here, where the race detector sees it, and goes round many times.
func TestRingWithManyWriters(t *testing.T) {
	const capacity, writers, each = 128 << 10, 3, 3000
	var plan shmem.Plan
	region := plan.Reserve(shmem.RingSize(capacity, writers))
	s, err := plan.Commit(t.Context(), testjob.NewMesh(1).Member(0))
	if err != nil {
		t.Fatal(err)
	}
	ring, data := shmem.RingAt(s.Bytes(region), capacity, writers), testjob.Pattern(0, capacity+each)
	payload := func(writer, i int) []byte { return data[writer+i:][:i*i%(capacity/4+1)>>(i%12)] }
	alarm := make(chan struct{}, writers*each)
	var bells [writers]chan struct{}
	for w := range bells {
		bells[w] = make(chan struct{}, each)
		go func() {
			for i := range each {
				for {
					pushed, wake := ring.Push(w, shmem.Header{A: uint64(i)}, payload(w, i))
					if wake {
						alarm <- struct{}{}
					}
					if pushed {
						break
					}
					if ring.AwaitRoom(w, len(payload(w, i))) {
						<-bells[w]
					}
				}
			}
		}()
	}
	reader := ring.Reader(func(w int) { bells[w] <- struct{}{} })
	var next [writers]int
	for range writers * each {
		for !reader.Ready() {
			runtime.Gosched()
			if reader.Sleep() {
				<-alarm
			}
		}
		w, h, got, filled := reader.Peek()
		for ; filled < len(got); _, _, _, filled = reader.Peek() {
			if !bytes.Equal(got[:filled], payload(w, next[w])[:filled]) {
				t.Fatalf("the start of message %d of writer %d is wrong", next[w], w)
			}
		}
		if int(h.A) != next[w] || !bytes.Equal(got, payload(w, next[w])) {
			t.Fatalf("message %d of writer %d is wrong", next[w], w)
		}
		next[w]++
		reader.Release()
	}
}
