//go:build !amd64

package datatype

// What C's types are on 64-bit Linux for Arm and RISC-V.
const (
	kindChar              = KindUint8
	kindLongDouble        = KindFloat128
	kindLongDoubleComplex = KindComplex256
)
