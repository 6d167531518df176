// Package hw holds what the hot path needs of the processor and Go does not
// offer. On amd64 each locked instruction costs as much as matching a message,
// and Go's atomic store is one. Other processors, and the race detector, get plain Go.
package hw

// longCopy is where a string instruction has paid for its start.
const longCopy = 512

// Copy is copy for memory that another core has used, and that does not overlap.
// Go's own copy may use vector moves, which fetch each line before they overwrite
// it. Between cores a string move is up to three times as fast.
func Copy(dst, src []byte) int {
	if len(src) < longCopy {
		return copy(dst, src)
	}
	return copyLong(dst, src)
}
