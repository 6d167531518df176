// Package vector applies the built-in reduction operators with vector
// instructions, where the processor has them. What it leaves is for plain Go.
package vector

import "reflect"

// An Op is an operator.
type Op int

// The operators.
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

// A kernel does n bytes, which is a positive multiple of Block. dst may be a or b.
type kernel func(dst, a, b *byte, n int)

// kernels is empty unless this processor can run them.
var kernels [Xor + 1][reflect.Float64 + 1]kernel

// Apply sets dst[i] = a[i] op b[i] for some of the first elements, and returns how many bytes those take.
func Apply(op Op, kind reflect.Kind, dst, a, b []byte) int {
	n := min(len(dst), len(a), len(b)) &^ (Block - 1)
	if n == 0 || kind > reflect.Float64 || kernels[op][kind] == nil {
		return 0
	}
	kernels[op][kind](&dst[0], &a[0], &b[0], n)
	return n
}
