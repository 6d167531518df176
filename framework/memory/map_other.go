//go:build !linux || portable

package memory

import (
	"errors"
	"os"
)

// No peer can map this memory, so it may as well be the heap's, which never moves.

func descriptorBudget() int { return 0 }

func mapMemory(size int, _ bool) ([]byte, File, error) {
	if uint64(size) >= 1<<40 {
		return nil, File{}, errors.New("out of memory")
	}
	page := os.Getpagesize()
	return make([]byte, (size+page-1)/page*page), File{FD: -1}, nil
}

func unmapMemory([]byte) error { return nil }
func closeDescriptor(int)      {}
