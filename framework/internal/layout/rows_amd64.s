//go:build !race && !purego

#include "textflag.h"

#define MOVE(at) \
	VMOVDQU (SI)(at*1), Y0; \
	VMOVDQU 32(SI)(at*1), Y1; \
	VMOVDQU Y0, (DI)(at*1); \
	VMOVDQU Y1, 32(DI)(at*1)

// func copyRowsAVX2(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int)
TEXT ·copyRowsAVX2(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ dstStride+8(FP), R8
	MOVQ src+16(FP), SI
	MOVQ srcStride+24(FP), R9
	MOVQ size+32(FP), DX
	MOVQ count+40(FP), CX
	SUBQ $64, DX // A row's last step ends with the row, and may overlap the one before.

row:
	XORQ AX, AX

step:
	MOVE(AX)
	ADDQ $64, AX
	CMPQ AX, DX
	JL   step

	MOVE(DX)
	ADDQ R8, DI
	ADDQ R9, SI
	DECQ CX
	JNZ  row
	VZEROUPPER
	RET
