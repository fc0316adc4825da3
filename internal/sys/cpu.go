// Package sys holds the processor instructions and system calls that the data path needs.
package sys

// CacheLine is the unit in which processors exchange memory.
const CacheLine = 64

// ClaimedLines is how many lines Claim fetches.
const ClaimedLines = 8
