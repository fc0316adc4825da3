package main

import (
	"fmt"
	"strings"
)

// In this file's instructions, R0 to R5 stand for vector registers of the set's width, _ for the
// suffix that gives the lane's type, and ~ for the suffix that AVX-512 wants on bitwise
// instructions. Go's assembler puts the destination last and the first source before it.

var (
	avx512 = instructionSet{"AVX512", func(l loop) (setup, body []string) { return spell(l, "Z", "Q", codeAVX512) }}
	avx2   = instructionSet{"AVX2", func(l loop) (setup, body []string) { return spell(l, "Y", "", codeAVX2) }}
)

func spell(l loop, register, bitwise string, code func(loop) (setup, body string)) (setup, body []string) {
	suffix := map[int]string{1: "B", 2: "W", 4: "D", 8: "Q"}[l.lane.size]
	if l.lane.family == floating {
		suffix = map[int]string{4: "PS", 8: "PD"}[l.lane.size]
	}
	replacer := strings.NewReplacer(" R", " "+register, "_", suffix, "~", bitwise)
	split := func(text string) []string {
		if text == "" {
			return nil
		}
		return strings.Split(replacer.Replace(text), "; ")
	}
	once, each := code(l)
	return split(once), split(each)
}

var x86Bitwise = map[string]string{
	"band": "VPAND~", "bor": "VPOR~", "bxor": "VPXOR~", "land": "VPAND~", "lor": "VPOR~", "lxor": "VPXOR~",
}

func codeAVX512(l loop) (setup, body string) {
	const allOnes = "VPTERNLOGD $0xff, R4, R4, R4"
	switch {
	case l.op[0] == 'l':
		return allOnes + "; VPABS_ R4, R4", "VPMINU_ R4, R0, R0; VPMINU_ R4, R1, R1; " + x86Bitwise[l.op] + " R1, R0, R0"
	case l.op[0] == 'm' && l.lane.family == floating:
		// VRANGE orders the zeros; the NaNs are then replaced.
		selector := map[string]int{"min": 4, "max": 5}[l.op]
		return allOnes, fmt.Sprintf("VCMP_ $3, R1, R0, K2; VRANGE_ $%d, R1, R0, R0; VMOVA_ R4, K2, R0", selector)
	default:
		return codeX86(l)
	}
}

func codeAVX2(l loop) (setup, body string) {
	switch {
	case l.op[0] == 'l':
		// The comparisons give the negated truth values.
		combine := map[string]string{
			"land": "VPOR R1, R0, R0; VPANDN", "lor": "VPAND R1, R0, R0; VPANDN", "lxor": "VPXOR R1, R0, R0; VPAND",
		}[l.op]
		return "VPXOR R5, R5, R5; VPCMPEQB R4, R4, R4; VPSUB_ R4, R5, R4",
			"VPCMPEQ_ R5, R0, R0; VPCMPEQ_ R5, R1, R1; " + combine + " R4, R0, R0"
	case l.op[0] == 'm' && l.lane.family == floating:
		// Of two zeros the instruction gives the second, so both orders are merged.
		merge := map[string]string{"min": "VOR_", "max": "VAND_"}[l.op]
		return "", fmt.Sprintf("VCMP_ $3, R1, R0, R2; V%[1]s_ R0, R1, R3; V%[1]s_ R1, R0, R0; %s R3, R0, R0; VOR_ R2, R0, R0",
			strings.ToUpper(l.op), merge)
	case l.op[0] == 'm' && l.lane.size == 8:
		blend := map[string]string{"min": "VBLENDVPD R2, R1, R0, R0", "max": "VBLENDVPD R2, R0, R1, R0"}[l.op]
		if l.lane.family == signed {
			return "", "VPCMPGTQ R1, R0, R2; " + blend
		}
		return "VPCMPEQB R4, R4, R4; VPSLLQ $63, R4, R4", "VPXOR R4, R0, R2; VPXOR R4, R1, R3; VPCMPGTQ R3, R2, R2; " + blend
	case l.op == "prod" && l.lane.size == 8 && l.lane.family != floating:
		return "", ""
	default:
		return codeX86(l)
	}
}

// codeX86 is the code that both sets share.
func codeX86(l loop) (setup, body string) {
	var instruction string
	switch {
	case l.op[0] == 'b':
		instruction = x86Bitwise[l.op]
	case l.lane.family == floating:
		instruction = map[string]string{"sum": "VADD_", "prod": "VMUL_"}[l.op]
	case l.op == "sum":
		instruction = "VPADD_"
	case l.op == "prod" && l.lane.size == 1:
		// There is no product of bytes: multiply the odd and the even ones as words.
		return "MOVL $0xff, BX; VMOVD BX, X4; VPBROADCASTW X4, R4",
			"VPSRLW $8, R0, R2; VPSRLW $8, R1, R3; VPMULLW R3, R2, R2; VPSLLW $8, R2, R2; " +
				"VPMULLW R1, R0, R0; VPAND~ R4, R0, R0; VPOR~ R2, R0, R0"
	case l.op == "prod":
		instruction = "VPMULL_"
	case l.lane.family == signed:
		instruction = "VP" + strings.ToUpper(l.op) + "S_"
	default:
		instruction = "VP" + strings.ToUpper(l.op) + "U_"
	}
	return "", instruction + " R1, R0, R0"
}
