//go:build !linux || portable

package launch

// askAgent does nothing, since only under Linux does an agent answer.
func askAgent() error { return nil }
