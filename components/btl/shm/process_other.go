//go:build !linux || portable

package shm

import "errors"

// defaultDir leaves it to package shmem.
const defaultDir = ""

// No rank can reach another's memory here, so long messages go through the ring.

func copyProcess(direction, int, uint64, []byte) (int, error) { return 0, errors.ErrUnsupported }

func admitTracer(int)          {}
func mapLent(int, loan) []byte { return nil }
func unmapLent([]byte)         {}
