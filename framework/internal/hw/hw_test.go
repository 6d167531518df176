package hw

import (
	"bytes"
	"crypto/rand"
	"sync"
	"testing"
)

func TestLockExcludes(t *testing.T) {
	var l Lock
	var wg sync.WaitGroup
	count := 0
	for range 8 {
		wg.Go(func() {
			for range 20_000 {
				if !l.TryLock() {
					l.Lock()
				}
				count++
				l.Unlock()
			}
		})
	}
	wg.Wait()
	if count != 8*20_000 {
		t.Error("the count is", count)
	}
}

func TestCopyIsCopy(t *testing.T) {
	src := make([]byte, 5000)
	rand.Read(src)
	for _, room := range []int{0, 1, longCopy - 1, longCopy, 4097, 6000} {
		for _, size := range []int{0, longCopy - 1, longCopy, 4999} {
			got, want := make([]byte, room+2), make([]byte, room+2)
			n := Copy(got[1:room+1], src[1:size+1])
			if n != copy(want[1:room+1], src[1:size+1]) || !bytes.Equal(got, want) {
				t.Errorf("%d bytes into %d", size, room)
			}
		}
	}
}
