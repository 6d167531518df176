//go:build !linux || portable

package memorytest

// externalChanges is empty, because only Linux reports changes that bypass a Space.
var externalChanges map[string]func(mem []byte) error
