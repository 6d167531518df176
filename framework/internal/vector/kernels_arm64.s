//go:build !purego

#include "textflag.h"

// KERNEL is a function that runs BODY on each half of a block. BODY combines V0 and V1
// into V0, with whatever CONSTANT has put in V8. Go's assembler lacks most of
// these instructions, so they are given as words.
#define KERNEL(NAME, CONSTANT, BODY) \
	TEXT NAME(SB), NOSPLIT, $0-32; \
	MOVD   dst+0(FP), R0; \
	MOVD   a+8(FP), R1; \
	MOVD   b+16(FP), R2; \
	MOVD   n+24(FP), R3; \
	CONSTANT; \
loop: \
	VLD1.P 16(R1), [V0.B16]; \
	VLD1.P 16(R2), [V1.B16]; \
	BODY; \
	VST1.P [V0.B16], 16(R0); \
	SUBS   $16, R3; \
	BNE    loop; \
	RET

#define NONE NOP
#define NAN32 MOVWU ·nan32(SB), R4; VDUP R4, V8.S4
#define NAN64 MOVD ·nan64(SB), R4; VDUP R4, V8.D2

#define ONE(OP) WORD $OP

// There is no vector instruction for this.
#define LANE(I) VMOV V0.D[I], R4; VMOV V1.D[I], R5; MUL R5, R4; VMOV R4, V0.D[I]
#define MUL64 LANE(0); LANE(1)

// PICK takes V1 where the comparison, into V2, holds.
#define PICK(COMPARE) WORD $COMPARE; VBIT V2.B16, V1.B16, V0.B16

// The second word is fcmeq v2, v0, v0, which is false for a NaN.
#define FLOAT32(OP) WORD $OP; WORD $0x4e20e402; VBIF V2.B16, V8.B16, V0.B16
#define FLOAT64(OP) WORD $OP; WORD $0x4e60e402; VBIF V2.B16, V8.B16, V0.B16

KERNEL(·add8, NONE, ONE(0x4e218400)) // add v0.16b, v0.16b, v1.16b
KERNEL(·add16, NONE, ONE(0x4e618400)) // add v0.8h, v0.8h, v1.8h
KERNEL(·add32, NONE, ONE(0x4ea18400)) // add v0.4s, v0.4s, v1.4s
KERNEL(·add64, NONE, ONE(0x4ee18400)) // add v0.2d, v0.2d, v1.2d
KERNEL(·mul8, NONE, ONE(0x4e219c00)) // mul v0.16b, v0.16b, v1.16b
KERNEL(·mul16, NONE, ONE(0x4e619c00)) // mul v0.8h, v0.8h, v1.8h
KERNEL(·mul32, NONE, ONE(0x4ea19c00)) // mul v0.4s, v0.4s, v1.4s
KERNEL(·mul64, NONE, MUL64)
KERNEL(·minS8, NONE, ONE(0x4e216c00)) // smin v0.16b, v0.16b, v1.16b
KERNEL(·minS16, NONE, ONE(0x4e616c00)) // smin v0.8h, v0.8h, v1.8h
KERNEL(·minS32, NONE, ONE(0x4ea16c00)) // smin v0.4s, v0.4s, v1.4s
KERNEL(·minS64, NONE, PICK(0x4ee13402)) // cmgt v2.2d, v0.2d, v1.2d
KERNEL(·minU8, NONE, ONE(0x6e216c00)) // umin v0.16b, v0.16b, v1.16b
KERNEL(·minU16, NONE, ONE(0x6e616c00)) // umin v0.8h, v0.8h, v1.8h
KERNEL(·minU32, NONE, ONE(0x6ea16c00)) // umin v0.4s, v0.4s, v1.4s
KERNEL(·minU64, NONE, PICK(0x6ee13402)) // cmhi v2.2d, v0.2d, v1.2d
KERNEL(·maxS8, NONE, ONE(0x4e216400)) // smax v0.16b, v0.16b, v1.16b
KERNEL(·maxS16, NONE, ONE(0x4e616400)) // smax v0.8h, v0.8h, v1.8h
KERNEL(·maxS32, NONE, ONE(0x4ea16400)) // smax v0.4s, v0.4s, v1.4s
KERNEL(·maxS64, NONE, PICK(0x4ee03422)) // cmgt v2.2d, v1.2d, v0.2d
KERNEL(·maxU8, NONE, ONE(0x6e216400)) // umax v0.16b, v0.16b, v1.16b
KERNEL(·maxU16, NONE, ONE(0x6e616400)) // umax v0.8h, v0.8h, v1.8h
KERNEL(·maxU32, NONE, ONE(0x6ea16400)) // umax v0.4s, v0.4s, v1.4s
KERNEL(·maxU64, NONE, PICK(0x6ee03422)) // cmhi v2.2d, v1.2d, v0.2d
KERNEL(·addF32, NAN32, FLOAT32(0x4e21d400)) // fadd v0.4s, v0.4s, v1.4s
KERNEL(·addF64, NAN64, FLOAT64(0x4e61d400)) // fadd v0.2d, v0.2d, v1.2d
KERNEL(·mulF32, NAN32, FLOAT32(0x6e21dc00)) // fmul v0.4s, v0.4s, v1.4s
KERNEL(·mulF64, NAN64, FLOAT64(0x6e61dc00)) // fmul v0.2d, v0.2d, v1.2d
KERNEL(·minF32, NAN32, FLOAT32(0x4ea1f400)) // fmin v0.4s, v0.4s, v1.4s
KERNEL(·minF64, NAN64, FLOAT64(0x4ee1f400)) // fmin v0.2d, v0.2d, v1.2d
KERNEL(·maxF32, NAN32, FLOAT32(0x4e21f400)) // fmax v0.4s, v0.4s, v1.4s
KERNEL(·maxF64, NAN64, FLOAT64(0x4e61f400)) // fmax v0.2d, v0.2d, v1.2d
KERNEL(·and, NONE, ONE(0x4e211c00)) // and v0.16b, v0.16b, v1.16b
KERNEL(·or, NONE, ONE(0x4ea11c00)) // orr v0.16b, v0.16b, v1.16b
KERNEL(·xor, NONE, ONE(0x6e211c00)) // eor v0.16b, v0.16b, v1.16b
