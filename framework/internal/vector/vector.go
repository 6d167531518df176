// Package vector applies the built-in reduction operators with vector instructions, where the
// processor has them. The caller handles any remaining elements in plain Go.
package vector

import "reflect"

// An Op is an operator.
type Op int

// These are the operators.
const (
	Sum Op = iota
	Prod
	Min
	Max
	And
	Or
	Xor
)

// Block is how many bytes a kernel takes at a time.
const Block = 32

// A kernel combines n bytes, where n is a positive multiple of Block. dst may be the same as a or b.
type kernel func(dst, a, b *byte, n int)

// kernels is indexed by operator and element kind. It is empty if this processor cannot run them.
var kernels [Xor + 1][reflect.Float64 + 1]kernel

// Apply sets dst[i] = a[i] op b[i] for as many leading elements as it can, and returns their size in bytes.
func Apply(op Op, kind reflect.Kind, dst, a, b []byte) int {
	n := min(len(dst), len(a), len(b)) &^ (Block - 1)
	if n == 0 || kind > reflect.Float64 || kernels[op][kind] == nil {
		return 0
	}
	kernels[op][kind](&dst[0], &a[0], &b[0], n)
	return n
}
