// The frames of the vector loops; loops_amd64.s fills in BODY, which sets register 0 to
// register 0 op register 1. It may use registers 2 and 3 and K2.
//
// A loop gets dst in DI, left in SI, right in DX and the length in CX.
// It returns the number of bytes done in AX.

#define DISPATCH(table) \
	MOVQ loop+0(FP), AX \
	MOVQ dst+8(FP), DI \
	MOVQ left+16(FP), SI \
	MOVQ right+24(FP), DX \
	MOVQ bytes+32(FP), CX \
	LEAQ table(SB), BX \
	MOVQ (BX)(AX*8), BX \
	XORQ AX, AX \
	CALL BX \
	VZEROUPPER \
	MOVQ AX, ret+40(FP) \
	RET

#define STEP(move, a, b, offset) \
	move offset(SI)(AX*1), a \
	move offset(DX)(AX*1), b \
	BODY \
	move a, offset(DI)(AX*1)

#define WHOLE_VECTORS(move, a, b, width) \
	LEAQ (-4*width)(CX), BX \
	JMP  testFour \
	PCALIGN $32 \
four: \
	STEP(move, a, b, 0) \
	STEP(move, a, b, width) \
	STEP(move, a, b, (2*width)) \
	STEP(move, a, b, (3*width)) \
	ADDQ $(4*width), AX \
testFour: \
	CMPQ AX, BX \
	JLE  four \
	ADDQ $(3*width), BX \
	JMP  testOne \
one: \
	STEP(move, a, b, 0) \
	ADDQ $width, AX \
testOne: \
	CMPQ AX, BX \
	JLE  one

#define LOOP_AVX2 \
	WHOLE_VECTORS(VMOVDQU, Y0, Y1, 32) \
	RET

#define LOOP_AVX512 \
	WHOLE_VECTORS(VMOVDQU64, Z0, Z1, 64) \
	SUBQ  AX, CX \
	JEQ   done \
	MOVQ  $-1, BX \
	BZHIQ CX, BX, BX \
	KMOVQ BX, K1 \
	VMOVDQU8.Z (SI)(AX*1), K1, Z0 \
	VMOVDQU8.Z (DX)(AX*1), K1, Z1 \
	BODY \
	VMOVDQU8 Z0, K1, (DI)(AX*1) \
	ADDQ  CX, AX \
done: \
	RET
