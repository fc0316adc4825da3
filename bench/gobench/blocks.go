package main

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// period is that of the byte pattern; prime, so that a misplaced chunk shows.
const period = 65521

func stamp(block []byte, v uint64) {
	if len(block) >= 8 {
		binary.LittleEndian.PutUint64(block, v)
	} else if len(block) > 0 {
		block[0] = byte(v)
	}
	if len(block) >= 16 {
		binary.LittleEndian.PutUint64(block[len(block)-8:], v)
	}
}

func stamped(block []byte, v uint64) bool {
	if len(block) < 8 {
		return len(block) == 0 || block[0] == byte(v)
	}
	return binary.LittleEndian.Uint64(block) == v &&
		(len(block) < 16 || binary.LittleEndian.Uint64(block[len(block)-8:]) == v)
}

// body is the part of a block between its stamps.
func body(block []byte) []byte {
	switch {
	case len(block) >= 16:
		return block[8 : len(block)-8]
	case len(block) >= 8:
		return block[8:]
	}
	return block[min(1, len(block)):]
}

var patternTable = sync.OnceValue(func() []byte {
	table, x := make([]byte, period), uint32(1)
	for i := range table {
		x = nextRandom(x)
		table[i] = byte(x >> 24)
	}
	return slices.Repeat(table, 2)
})

func nextRandom(x uint32) uint32 { return x*1664525 + 1013904223 }

// pattern returns the bytes that repeat in the body of a block.
func pattern(seed, sender, index int) []byte {
	return patternTable()[(seed*7919+sender*257+index)%period:][:period]
}

func (t *trial) block(buffer []byte, index int) []byte {
	return buffer[index*t.size:][:t.size]
}

// The senders that are no rank.
const (
	everyRank      = -1 // from each rank, its block for this one
	everyRankAlike = -2 // from each rank, its only block
	scatterer      = -3 // from rank 0, its block for this one
)

// useBlocks has the trial fill the blocks of send, and check that those of recv
// came from sender.
func (t *trial) useBlocks(send, recv []byte, sender int) {
	t.fill = func() {
		for b := 0; b*t.size < len(send); b++ {
			for chunk := range slices.Chunk(body(t.block(send, b)), period) {
				copy(chunk, pattern(t.seed, t.rank, b))
			}
		}
	}
	t.check = func() {
		for b := 0; b*t.size < len(recv); b++ {
			from, index := sender, b
			switch sender {
			case everyRank:
				from, index = b, t.rank
			case everyRankAlike:
				from, index = b, 0
			case scatterer:
				from, index = 0, t.rank
			}
			for chunk := range slices.Chunk(body(t.block(recv, b)), period) {
				expect(bytes.HasPrefix(pattern(t.seed, from, index), chunk))
			}
		}
	}
}

// oneWay returns blocks that rank 0 sends and the others receive.
func (t *trial) oneWay(blocks int) []byte {
	buffer := make([]byte, blocks*t.size)
	if t.rank == 0 {
		t.useBlocks(buffer, nil, 0)
	} else {
		t.useBlocks(nil, buffer, 0)
	}
	return buffer
}
