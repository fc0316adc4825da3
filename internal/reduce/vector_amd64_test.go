package reduce

import (
	"testing"

	"golang.org/x/sys/cpu"
)

func TestOlderProcessorsMatchPlainGo(t *testing.T) {
	features := cpu.X86
	t.Cleanup(func() { cpu.X86 = features })
	cpu.X86.HasAVX512BW = false
	t.Run("AVX2", checkVectorLoops)
	cpu.X86.HasAVX2 = false
	t.Run("SSE2", checkVectorLoops)
}
