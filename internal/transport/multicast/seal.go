package multicast

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A datagram is a message under AES-256-GCM, after its nonce:
//
//	version  1 byte
//	author   3  a receiver, or nobody for the sender
//	number   8  counts the author's messages from 1
const (
	version   = 1
	nonceSize = 12
	tagSize   = 16
	sealSize  = nonceSize + tagSize
)

// A seal has the key of one transfer. It follows from the world's secret and from a salt
// that the sender draws afresh, so no datagram of another world or transfer opens under it.
type seal struct{ cipher.AEAD }

func newSeal(secret []byte, salt [2]int64) (seal, error) {
	block, err := aes.NewCipher(wire.Derive(secret, fmt.Sprintf("multicast %x", salt)))
	if err != nil {
		return seal{}, err
	}
	aead, err := cipher.NewGCM(block)
	return seal{aead}, err
}

// close makes a datagram in place, of a message that follows room for its nonce and is
// followed by capacity for the tag.
func (s seal) close(b []byte, author int, number uint64) []byte {
	binary.LittleEndian.AppendUint64(append24(append(b[:0], version), author), number)
	return s.Seal(b[:nonceSize], b[:nonceSize], b[nonceSize:], nil)
}

// open returns the message of a datagram, which it overwrites.
func (s seal) open(datagram []byte) (message []byte, author int, number uint64, ok bool) {
	if len(datagram) < sealSize || datagram[0] != version {
		return nil, 0, 0, false
	}
	message, err := s.Open(datagram[nonceSize:nonceSize], datagram[:nonceSize], datagram[nonceSize:], nil)
	return message, uint24(datagram[1:]), binary.LittleEndian.Uint64(datagram[4:]), err == nil
}
