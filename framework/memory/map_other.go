//go:build !linux || portable

package memory

import (
	"errors"
	"os"
)

// On these systems no peer can map a rank's memory, so it comes from the Go heap, which never moves it.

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

// MapFile maps the whole of a file that Locate returned in the process pid, or returns nil if it cannot.
func MapFile(int, File) []byte { return nil }

// UnmapFile releases what MapFile returned.
func UnmapFile([]byte) {}

func inodeOf(int) uint64 { return 0 }
