//go:build !linux || portable

package memorytest

// Only Linux tells of changes behind a Space's back.
var meddlers map[string]func(mem []byte) error
