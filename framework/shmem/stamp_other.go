//go:build !amd64

package shmem

func seal(s *slot, stamp uint64, _ *slot) { s.stamp.Store(stamp) }
