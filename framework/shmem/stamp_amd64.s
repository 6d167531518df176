//go:build !race

#include "textflag.h"

// func seal(s *slot, stamp uint64, ahead *slot)
TEXT ·seal(SB), NOSPLIT, $8-24
	MOVQ s+0(FP), AX
	MOVQ stamp+8(FP), BX
	MOVQ ahead+16(FP), CX
	MOVQ BX, (AX)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x09 // PREFETCHW (CX)
	LOCK
	ORQ  $0, (SP)
	RET
