package shmem

import (
	"errors"
	"os"
)

var errWindows = errors.New("mca has no shared memory on Windows")

func (*Segment) mapFile(*os.File, int, uintptr) error { return errWindows }

func unmap([]byte) error { return nil }

func fits(*os.File, int) error { return errWindows }
