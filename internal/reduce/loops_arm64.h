// The frame of the vector loops; loops_arm64.s fills in BODY, which sets V0 to V0 op V1.
// It may use V2, and finds zero in V31.
//
// A loop gets dst in R1, left in R2, right in R3 and the length in R4.
// It returns the number of bytes done in R0.

#define DISPATCH(table) \
	MOVD loop+0(FP), R0 \
	MOVD dst+8(FP), R1 \
	MOVD left+16(FP), R2 \
	MOVD right+24(FP), R3 \
	MOVD bytes+32(FP), R4 \
	MOVD $table(SB), R5 \
	MOVD (R5)(R0<<3), R5 \
	MOVD ZR, R0 \
	VEOR V31.B16, V31.B16, V31.B16 \
	CALL (R5) \
	MOVD R0, ret+40(FP) \
	RET

#define STEP(offset) \
	FMOVQ offset(R2), F0 \
	FMOVQ offset(R3), F1 \
	BODY \
	FMOVQ F0, offset(R1)

#define LOOP_NEON \
	AND  $~63, R4, R0 \
	MOVD R0, R4 \
	CBZ  R4, done \
four: \
	STEP(0) \
	STEP(16) \
	STEP(32) \
	STEP(48) \
	ADD  $64, R1 \
	ADD  $64, R2 \
	ADD  $64, R3 \
	SUB  $64, R4 \
	CBNZ R4, four \
done: \
	RET
