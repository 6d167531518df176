//go:build !arm64 || purego

package hw

import (
	"runtime"
	"sync/atomic"
)

// Fence orders all earlier loads and stores before all later ones, plain ones included.
func Fence() {
	var word atomic.Uint32
	word.Add(1)
}

// LoadFence orders earlier loads before all later loads and stores, which amd64 does by itself.
func LoadFence() {
	if runtime.GOARCH != "amd64" {
		Fence()
	}
}
