//go:build (amd64 || arm64) && !purego

package vector

import (
	"math"
	"reflect"

	"golang.org/x/sys/cpu"
)

// When both operands are NaN, their order decides which one an instruction returns. A kernel therefore
// replaces every NaN result with one of these, as package mpi does.
var nan64, nan32 = math.NaN(), float32(math.NaN()) //nolint:unused // The assembly reads them.

func init() {
	if !cpu.X86.HasAVX2 && !cpu.ARM64.HasASIMD {
		return
	}
	for kind, row := range map[reflect.Kind][Max + 1]kernel{
		reflect.Int8:    {add8, mul8, minS8, maxS8},
		reflect.Int16:   {add16, mul16, minS16, maxS16},
		reflect.Int32:   {add32, mul32, minS32, maxS32},
		reflect.Int64:   {add64, mul64, minS64, maxS64},
		reflect.Int:     {add64, mul64, minS64, maxS64},
		reflect.Uint8:   {add8, mul8, minU8, maxU8},
		reflect.Uint16:  {add16, mul16, minU16, maxU16},
		reflect.Uint32:  {add32, mul32, minU32, maxU32},
		reflect.Uint64:  {add64, mul64, minU64, maxU64},
		reflect.Uint:    {add64, mul64, minU64, maxU64},
		reflect.Uintptr: {add64, mul64, minU64, maxU64},
		reflect.Float32: {addF32, mulF32, minF32, maxF32},
		reflect.Float64: {addF64, mulF64, minF64, maxF64},
	} {
		for op, k := range row {
			kernels[op][kind] = k
		}
	}
	kernels[And][reflect.Uint8], kernels[Or][reflect.Uint8], kernels[Xor][reflect.Uint8] = and, or, xor
}

func add8(dst, a, b *byte, n int)
func add16(dst, a, b *byte, n int)
func add32(dst, a, b *byte, n int)
func add64(dst, a, b *byte, n int)
func mul8(dst, a, b *byte, n int)
func mul16(dst, a, b *byte, n int)
func mul32(dst, a, b *byte, n int)
func mul64(dst, a, b *byte, n int)
func minS8(dst, a, b *byte, n int)
func minS16(dst, a, b *byte, n int)
func minS32(dst, a, b *byte, n int)
func minS64(dst, a, b *byte, n int)
func minU8(dst, a, b *byte, n int)
func minU16(dst, a, b *byte, n int)
func minU32(dst, a, b *byte, n int)
func minU64(dst, a, b *byte, n int)
func maxS8(dst, a, b *byte, n int)
func maxS16(dst, a, b *byte, n int)
func maxS32(dst, a, b *byte, n int)
func maxS64(dst, a, b *byte, n int)
func maxU8(dst, a, b *byte, n int)
func maxU16(dst, a, b *byte, n int)
func maxU32(dst, a, b *byte, n int)
func maxU64(dst, a, b *byte, n int)
func addF32(dst, a, b *byte, n int)
func addF64(dst, a, b *byte, n int)
func mulF32(dst, a, b *byte, n int)
func mulF64(dst, a, b *byte, n int)
func minF32(dst, a, b *byte, n int)
func minF64(dst, a, b *byte, n int)
func maxF32(dst, a, b *byte, n int)
func maxF64(dst, a, b *byte, n int)
func and(dst, a, b *byte, n int)
func or(dst, a, b *byte, n int)
func xor(dst, a, b *byte, n int)
