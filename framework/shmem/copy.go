package shmem

import "github.com/mca/mca/framework/internal/hw"

// Copy is copy for memory that another core has used, where it can be three
// times as fast. The slices must not overlap.
func Copy(dst, src []byte) int { return hw.Copy(dst, src) }
