//go:build !purego

#include "textflag.h"

TEXT ·Fence(SB), NOSPLIT, $0-0
	DMB $0xb // ISH
	RET

TEXT ·LoadFence(SB), NOSPLIT, $0-0
	DMB $0x9 // ISHLD
	RET
