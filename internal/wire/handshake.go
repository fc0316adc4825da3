package wire

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Version covers the handshake, the records, and all that the library sends after them.
const Version = 1

// The handshake shows that both ends hold the same key, and reveals nothing of it:
//
//	caller   > greeting, HMAC(key, "call", its greeting)
//	answerer > greeting, HMAC(key, "answer", both greetings)
//	caller   > HMAC(key, "proof", both greetings)
//
// A greeting is the magic word, the version, flags, a zero, the numbers of its sender and
// its receiver, and 16 random bytes. Every version keeps the first two fields and the sizes.
const (
	magic        = "Tutti"
	greetingSize = 32
	proofSize    = sha256.Size
	helloSize    = greetingSize + proofSize

	versionAt, flagsAt, fromAt, toAt, nonceAt = 5, 6, 8, 12, 16

	flagEncrypt = 1
	flagRefused = 2
)

// ErrRefused means that a gate has turned a call away.
var ErrRefused = errors.New("the port belongs to another job or rank")

// ErrVersion means that the other end speaks another wire format.
var ErrVersion = errors.New("use one release of Tutti")

var (
	errStranger = errors.New("not a Tutti port")
	errBadProof = errors.New("the other end does not know the key")
)

// A handshake is one end's state. It does no I/O.
type handshake struct {
	key       []byte
	greetings [2 * greetingSize]byte // the caller's, then the answerer's
}

func (h *handshake) caller() []byte   { return h.greetings[:greetingSize] }
func (h *handshake) answerer() []byte { return h.greetings[greetingSize:] }

func greet(greeting []byte, flags byte, from, to int) {
	copy(greeting, magic)
	greeting[versionAt], greeting[flagsAt] = Version, flags
	binary.LittleEndian.PutUint32(greeting[fromAt:], uint32(from))
	binary.LittleEndian.PutUint32(greeting[toAt:], uint32(to))
	_, _ = rand.Read(greeting[nonceAt:]) // never fails
}

func numberAt(greeting []byte, at int) int { return int(binary.LittleEndian.Uint32(greeting[at:])) }

func flagsFor(encrypt bool) byte {
	if encrypt {
		return flagEncrypt
	}
	return 0
}

func (h *handshake) sign(purpose string, text []byte) []byte {
	mac := hmac.New(sha256.New, h.key)
	mac.Write([]byte(purpose))
	mac.Write(text)
	return mac.Sum(nil)
}

// call returns the first message.
func (h *handshake) call(key []byte, from, to int, encrypt bool) []byte {
	h.key = key
	greet(h.caller(), flagsFor(encrypt), from, to)
	return slices.Concat(h.caller(), h.sign("call", h.caller()))
}

// answer takes the first message, made with any of the keys, and returns the second. With
// an error it returns a refusal, or nothing if the caller is not Tutti at all.
func (h *handshake) answer(hello *[helloSize]byte, keys [][]byte, self int, encrypt bool) ([]byte, error) {
	if string(hello[:len(magic)]) != magic {
		return nil, errStranger
	}
	copy(h.caller(), hello[:])
	for _, h.key = range keys {
		if hmac.Equal(hello[greetingSize:], h.sign("call", h.caller())) && hello[versionAt] == Version && numberAt(hello[:], toAt) == self {
			greet(h.answerer(), flagsFor(encrypt), self, h.from())
			return slices.Concat(h.answerer(), h.sign("answer", h.greetings[:])), nil
		}
	}
	refusal := make([]byte, helloSize)
	greet(refusal[:greetingSize], flagRefused, 0, 0)
	return refusal, ErrRefused
}

// prove takes the second message and returns the third.
func (h *handshake) prove(answer *[helloSize]byte) ([]byte, error) {
	copy(h.answerer(), answer[:])
	switch {
	case string(answer[:len(magic)]) != magic:
		return nil, errStranger
	case answer[versionAt] != Version:
		return nil, fmt.Errorf("the other end speaks wire format %d, and this one %d: %w", answer[versionAt], Version, ErrVersion)
	case answer[flagsAt]&flagRefused != 0:
		return nil, ErrRefused
	case !hmac.Equal(answer[greetingSize:], h.sign("answer", h.greetings[:])):
		return nil, errBadProof
	}
	return h.sign("proof", h.greetings[:]), nil
}

// verify takes the third message.
func (h *handshake) verify(proof *[proofSize]byte) error {
	if !hmac.Equal(proof[:], h.sign("proof", h.greetings[:])) {
		return errBadProof
	}
	return nil
}

// from returns the caller's number.
func (h *handshake) from() int { return numberAt(h.caller(), fromAt) }

// ciphers returns the ciphers for what the caller and the answerer send, or nil if
// neither asked for encryption.
func (h *handshake) ciphers() (caller, answerer *Cipher) {
	if (h.caller()[flagsAt]|h.answerer()[flagsAt])&flagEncrypt == 0 {
		return nil, nil
	}
	return NewCipher(h.sign("caller's records", h.greetings[:])), NewCipher(h.sign("answerer's records", h.greetings[:]))
}
