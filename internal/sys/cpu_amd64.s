#include "textflag.h"

// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

#define PREFETCHW_AX(offset) BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $(offset)

// func Claim(p unsafe.Pointer)
TEXT ·Claim(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), AX
	PREFETCHW_AX(0)
	PREFETCHW_AX(64)
	PREFETCHW_AX(128)
	PREFETCHW_AX(192)
	PREFETCHW_AX(256)
	PREFETCHW_AX(320)
	PREFETCHW_AX(384)
	PREFETCHW_AX(448)
	RET
