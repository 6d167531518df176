//go:build !amd64 || race

package shmem

func seal(s *slot, stamp uint64, _ *slot) { s.stamp.Store(stamp) }
