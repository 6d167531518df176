//go:build !purego

package hw

// Fence orders all earlier loads and stores before all later ones, plain ones included.
func Fence()

// LoadFence orders earlier loads before all later loads and stores.
func LoadFence()
