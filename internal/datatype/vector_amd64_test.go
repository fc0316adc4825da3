package datatype

import (
	"testing"

	"golang.org/x/sys/cpu"
)

func TestPlainLoopsMatchTheTypeMaps(t *testing.T) {
	features := cpu.X86
	t.Cleanup(func() { cpu.X86 = features })
	cpu.X86.HasAVX512BW = false
	checkRandomTypes(t)
}
