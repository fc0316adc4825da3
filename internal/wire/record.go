package wire

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A record is a length of 4 bytes, then that many bytes encrypted with AES-256-GCM, then
// the tag. Its nonce is its number in the stream, so none can be dropped, moved or repeated.
const (
	// MaxRecord is the most data that one record holds.
	MaxRecord = 64 << 10
	// RecordOverhead is what a record adds to its data.
	RecordOverhead = lengthSize + tagSize

	lengthSize, tagSize = 4, 16

	// recordsPerKey keeps the data under one key within what RFC 8446 allows AES-GCM.
	recordsPerKey = 1 << 20
)

var errForged = errors.New("an encrypted record was altered on its way")

// A Cipher seals, or opens, the records of one direction of one connection.
type Cipher struct {
	key   []byte
	aead  cipher.AEAD
	count uint64
	nonce [12]byte
}

// NewCipher returns a cipher for a key of 32 bytes that no other stream uses.
func NewCipher(key []byte) *Cipher { return &Cipher{key: key} }

// Derive returns a key of 32 bytes for one purpose, from a secret that need not be uniform.
func Derive(secret []byte, purpose string) []byte {
	return must(hkdf.Key(sha256.New, secret, nil, purpose, 32))
}

// PairKey returns the key of 32 bytes that the owners of two X25519 keys share for one purpose.
func PairKey(own *ecdh.PrivateKey, other []byte, purpose string) ([]byte, error) {
	public, err := ecdh.X25519().NewPublicKey(other)
	if err != nil {
		return nil, err
	}
	shared, err := own.ECDH(public)
	if err != nil {
		return nil, err
	}
	publicKeys := [][]byte{other, own.PublicKey().Bytes()}
	slices.SortFunc(publicKeys, slices.Compare)
	return Derive(slices.Concat(shared, publicKeys[0], publicKeys[1]), purpose), nil
}

// must is for the calls that fail only on a key of the wrong length.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// advance readies the key and the nonce of the next record.
func (c *Cipher) advance() {
	if c.count%recordsPerKey == 0 {
		c.key = Derive(c.key, "next records")
		c.aead = must(cipher.NewGCM(must(aes.NewCipher(c.key))))
	}
	binary.LittleEndian.PutUint64(c.nonce[:], c.count)
	c.count++
}

// Seal appends a record to dst. data is at most MaxRecord bytes.
func (c *Cipher) Seal(dst, data []byte) []byte {
	c.advance()
	return c.aead.Seal(binary.LittleEndian.AppendUint32(dst, uint32(len(data))), c.nonce[:], data, nil)
}

// recordSize returns the whole size of the record that starts with the given length.
func recordSize(length []byte) (int, error) {
	n := binary.LittleEndian.Uint32(length)
	if n > MaxRecord {
		return 0, errForged
	}
	return int(n) + RecordOverhead, nil
}

// Open appends the data of the first record of input to dst, and returns the record's
// size, which is 0 if it is not all there yet.
func (c *Cipher) Open(dst, input []byte) (_ []byte, size int, err error) {
	if len(input) < lengthSize {
		return dst, 0, nil
	}
	if size, err = recordSize(input); err != nil || size > len(input) {
		return dst, 0, err
	}
	c.advance()
	opened, err := c.aead.Open(dst, c.nonce[:], input[lengthSize:size], nil)
	if err != nil {
		return dst, 0, errForged
	}
	return opened, size, nil
}

// SendMessage sends a message over an encrypted connection. A short record ends it.
func (c *Conn) SendMessage(message []byte) error {
	for record := []byte(nil); ; {
		n := min(len(message), MaxRecord)
		record = c.Out.Seal(record[:0], message[:n])
		if err := c.Send(record); err != nil || n < MaxRecord {
			return err
		}
		message = message[n:]
	}
}

// ReceiveMessage reads a message of at most limit bytes from an encrypted connection.
func (c *Conn) ReceiveMessage(limit int) (message []byte, err error) {
	for size := MaxRecord + RecordOverhead; size == MaxRecord+RecordOverhead; {
		var length [lengthSize]byte
		if err := c.Receive(length[:]); err != nil {
			return nil, err
		}
		if size, err = recordSize(length[:]); err != nil {
			return nil, err
		}
		if len(message)+size-RecordOverhead > limit {
			return nil, fmt.Errorf("%w: longer than %d bytes", ErrMalformed, limit)
		}
		record := append(length[:], make([]byte, size-lengthSize)...)
		if err := c.Receive(record[lengthSize:]); err != nil {
			return nil, err
		}
		if message, _, err = c.In.Open(message, record); err != nil {
			return nil, err
		}
	}
	return message, nil
}
