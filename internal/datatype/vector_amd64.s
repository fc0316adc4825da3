#include "textflag.h"

// The loops use only Z16, which leaves nothing for VZEROUPPER to clear.

// AHEAD fetches what a loop will reach later. The stream is often in another processor's cache,
// and the hardware alone leaves the loop waiting for it: this halves the time of a strided or
// indexed message of 256 KiB between two dies.
#define AHEAD(mem, packed) \
	PREFETCHT0 2048(mem) \
	PREFETCHT0 3072(packed)

// SPLIT divides a length of at least one into whole vectors, whose bytes go to R11,
// and a last part of 1 to 64 bytes, whose mask goes to K1.
#define SPLIT(length) \
	LEAQ  -1(length), R11 \
	ANDQ  $-64, R11 \
	MOVQ  length, R12 \
	SUBQ  R11, R12 \
	MOVQ  $-1, R13 \
	BZHIQ R12, R13, R13 \
	KMOVQ R13, K1

// COPY moves the run that SPLIT described.
#define COPY(from, to) \
	XORL  R12, R12 \
	TESTQ R11, R11 \
	JEQ   last \
whole: \
	VMOVDQU64 (from)(R12*1), Z16 \
	VMOVDQU64 Z16, (to)(R12*1) \
	ADDQ  $64, R12 \
	CMPQ  R12, R11 \
	JLT   whole \
last: \
	VMOVDQU8.Z (from)(R12*1), K1, Z16 \
	VMOVDQU8   Z16, K1, (to)(R12*1)

// LISTED moves runs between AX, in memory at each offset in turn, and DI, in the stream.
// After the macro measure, the run has been split and DX is the distance to the next in the stream.
#define LISTED(measure, from, to) \
	MOVQ mem+0(FP), SI \
	MOVQ offsets+8(FP), BX \
	MOVQ packed+16(FP), DI \
	MOVQ count+32(FP), CX \
	PCALIGN $32 \
next: \
	measure \
	MOVQ (BX), AX \
	ADDQ SI, AX \
	AHEAD(AX, DI) \
	COPY(from, to) \
	ADDQ DX, DI \
	ADDQ $8, BX \
	DECQ CX \
	JNE  next \
	RET

#define SAME_LENGTH

#define NEXT_LENGTH \
	MOVQ 8(R8), DX \
	SUBQ (R8), DX \
	ADDQ $8, R8 \
	SPLIT(DX)

// SQUEEZED moves vectors between SI, in memory under the mask K2, and DI, in the stream under K1.
// It takes half a vector on the stream's side if that is enough, to straddle fewer cache lines.
#define SQUEEZED(step) \
	MOVQ  mem+0(FP), SI \
	MOVQ  memStep+8(FP), R8 \
	KMOVQ mask+16(FP), K2 \
	MOVQ  packed+24(FP), DI \
	MOVQ  packedStep+32(FP), R9 \
	MOVQ  count+40(FP), CX \
	SPLIT(R9) \
	CMPQ  R9, $32 \
	JLE   half \
	SQUEEZE_LOOP(full, step, Z16) \
	SQUEEZE_LOOP(half, step, Y16)

#define SQUEEZE_LOOP(label, step, stream) \
	PCALIGN $32 \
label: \
	AHEAD(SI, DI) \
	step(stream) \
	ADDQ R8, SI \
	ADDQ R9, DI \
	DECQ CX \
	JNE  label \
	RET

#define COMPRESS(stream) \
	VMOVDQU8.Z  (SI), K2, Z16 \
	VPCOMPRESSB Z16, K2, Z16 \
	VMOVDQU8    stream, K1, (DI)

#define EXPAND(stream) \
	VMOVDQU8.Z (DI), K1, stream \
	VPEXPANDB  Z16, K2, Z16 \
	VMOVDQU8   Z16, K2, (SI)

TEXT ·stridedAVX512(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ dstStride+8(FP), R8
	MOVQ src+16(FP), SI
	MOVQ srcStride+24(FP), R9
	MOVQ width+32(FP), DX
	MOVQ count+40(FP), CX
	SPLIT(DX)
	PCALIGN $32

next:
	PREFETCHT0 2048(SI)
	COPY(SI, DI)
	ADDQ R8, DI
	ADDQ R9, SI
	DECQ CX
	JNE  next
	RET

TEXT ·gatherAVX512(SB), NOSPLIT, $0-48
	MOVQ width+24(FP), DX
	SPLIT(DX)
	MOVQ packedStride+40(FP), DX
	LISTED(SAME_LENGTH, AX, DI)

TEXT ·scatterAVX512(SB), NOSPLIT, $0-48
	MOVQ width+24(FP), DX
	SPLIT(DX)
	MOVQ packedStride+40(FP), DX
	LISTED(SAME_LENGTH, DI, AX)

TEXT ·gatherRunsAVX512(SB), NOSPLIT, $0-40
	MOVQ starts+24(FP), R8
	LISTED(NEXT_LENGTH, AX, DI)

TEXT ·scatterRunsAVX512(SB), NOSPLIT, $0-40
	MOVQ starts+24(FP), R8
	LISTED(NEXT_LENGTH, DI, AX)

TEXT ·compressAVX512(SB), NOSPLIT, $0-48
	SQUEEZED(COMPRESS)

TEXT ·expandAVX512(SB), NOSPLIT, $0-48
	SQUEEZED(EXPAND)
