package datatype

// What C's types are under the System V ABI for x86-64.
const (
	kindChar              = KindInt8
	kindLongDouble        = KindFloat80
	kindLongDoubleComplex = KindComplex160
)
