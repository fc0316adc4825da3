package main

import "fmt"

var neon = instructionSet{"NEON", func(l loop) (setup, body []string) { return nil, codeNEON(l) }}

// An encoding is an instruction of the class "Advanced SIMD three same" on 128 bits, with
// zero for its registers. Go's assembler knows only a few of them by name.
type encoding uint32

const (
	add   encoding = 0x4e208400
	sub   encoding = 0x6e208400
	mul   encoding = 0x4e209c00
	smax  encoding = 0x4e206400
	smin  encoding = 0x4e206c00
	umax  encoding = 0x6e206400
	umin  encoding = 0x6e206c00
	cmgt  encoding = 0x4e203400
	cmhi  encoding = 0x6e203400
	cmtst encoding = 0x4e208c00

	fadd  encoding = 0x4e20d400
	fmul  encoding = 0x6e20dc00
	fmax  encoding = 0x4e20f400
	fmin  encoding = 0x4ea0f400
	fcmeq encoding = 0x4e20e400

	and encoding = 0x4e201c00
	orr encoding = 0x4ea01c00
	orn encoding = 0x4ee01c00
	eor encoding = 0x6e201c00
	bit encoding = 0x6ea01c00
	bif encoding = 0x6ee01c00
)

// on gives an arithmetic instruction its type of lane.
func (e encoding) on(lane element) encoding {
	if lane.family == floating {
		return e | encoding(lane.size/8)<<22
	}
	return e | map[int]encoding{1: 0, 2: 1, 4: 2, 8: 3}[lane.size]<<22
}

// word returns the instruction that sets register d from n and m.
func (e encoding) word(d, n, m encoding) string {
	return fmt.Sprintf("WORD $%#x", uint32(e|m<<16|n<<5|d))
}

func codeNEON(l loop) []string {
	lane := l.lane
	bitwise := map[string]encoding{"and": and, "or": orr, "xor": eor}[l.op[1:]]
	switch {
	case l.op[0] == 'b':
		return []string{bitwise.word(0, 0, 1)}
	case l.op[0] == 'l':
		return []string{cmtst.on(lane).word(0, 0, 0), cmtst.on(lane).word(1, 1, 1), bitwise.word(0, 0, 1), sub.on(lane).word(0, 31, 0)}
	case lane.family == floating:
		code := []string{map[string]encoding{"sum": fadd, "prod": fmul, "min": fmin, "max": fmax}[l.op].on(lane).word(0, 0, 1)}
		if l.op[0] == 'm' {
			code = append(code, fcmeq.on(lane).word(2, 0, 0), orn.word(0, 0, 2))
		}
		return code
	case lane.size == 8 && l.op == "prod":
		return nil
	case lane.size == 8 && l.op[0] == 'm':
		greater := map[family]encoding{signed: cmgt, unsigned: cmhi}[lane.family]
		return []string{greater.on(lane).word(2, 0, 1), map[string]encoding{"min": bit, "max": bif}[l.op].word(0, 1, 2)}
	case lane.family == signed:
		return []string{map[string]encoding{"min": smin, "max": smax}[l.op].on(lane).word(0, 0, 1)}
	default:
		return []string{map[string]encoding{"sum": add, "prod": mul, "min": umin, "max": umax}[l.op].on(lane).word(0, 0, 1)}
	}
}
