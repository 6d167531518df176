//go:build !amd64 || race || purego

package layout

import "unsafe"

func copyRows(unsafe.Pointer, int, unsafe.Pointer, int, int, int) bool { return false }
