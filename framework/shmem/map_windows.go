package shmem

import (
	"errors"
	"os"
)

func (*Segment) mapFile(*os.File, int, uintptr) error {
	return errors.New("mca has no shared memory on Windows")
}

func unmap([]byte) error { return nil }
