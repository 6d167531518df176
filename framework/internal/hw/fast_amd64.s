//go:build !race && !purego

#include "textflag.h"

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func Touch(line *atomic.Uint64)
TEXT ·Touch(SB), NOSPLIT, $0-8
	MOVQ       line+0(FP), CX
	PREFETCHT0 (CX)
	RET

// func ClaimAll(lines []byte)
TEXT ·ClaimAll(SB), NOSPLIT, $0-24
	MOVQ lines_base+0(FP), CX
	MOVQ lines_len+8(FP), DX

next:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x09 // PREFETCHW (CX)
	ADDQ $64, CX
	SUBQ $64, DX
	JG   next
	RET

// func Claim(line *atomic.Uint64)
TEXT ·Claim(SB), NOSPLIT, $0-8
	MOVQ line+0(FP), CX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x09 // PREFETCHW (CX)
	RET

// func moveString(dst, src *byte, n int)
TEXT ·moveString(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	REP
	MOVSB
	RET
