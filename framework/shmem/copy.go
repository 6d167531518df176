package shmem

import "github.com/mca/mca/framework/internal/hw"

// Copy is like the built-in copy, but can be three times as fast on memory that another core has used.
// The slices must not overlap.
func Copy(dst, src []byte) int { return hw.Copy(dst, src) }
