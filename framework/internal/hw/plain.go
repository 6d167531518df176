//go:build !amd64 || race || purego

package hw

import "sync/atomic"

// Publish stores a word after all earlier loads and stores.
func Publish(word *atomic.Uint64, value uint64) { word.Store(value) }

func clearLowHalf(word *atomic.Uint64) { word.And(^uint64(1<<32 - 1)) }

// Pause is for between two polls.
func Pause() {}

// Touch starts to fetch a cache line that is about to be read.
func Touch(*atomic.Uint64) {}

// Claim starts to fetch a cache line that is about to be written.
func Claim(*atomic.Uint64) {}

// ClaimAll is Claim for a run of lines.
func ClaimAll([]byte) {}

func copyLong(dst, src []byte) int { return copy(dst, src) }
