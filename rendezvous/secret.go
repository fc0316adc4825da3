package rendezvous

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A credential is what a client derives from its secret.
type credential struct {
	private *ecdh.PrivateKey
	sealer  cipher.AEAD
	masker  []byte
}

func newCredential(secret []byte) (*credential, error) {
	if len(secret) < MinSecret {
		return nil, fmt.Errorf("the secret has %d bytes, and needs at least %d", len(secret), MinSecret)
	}
	private, errKey := ecdh.X25519().NewPrivateKey(wire.Derive(secret, "rendezvous key"))
	block, errBlock := aes.NewCipher(wire.Derive(secret, "rendezvous seal"))
	if err := errors.Join(errKey, errBlock); err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	return &credential{private, sealer, wire.Derive(secret, "rendezvous mask")}, err
}

func (c *credential) key() Key { return Key(c.private.PublicKey().Bytes()) }

// seal hides text from the server. It opens only for the same purpose.
func (c *credential) seal(text, purpose string) string {
	return string(c.sealer.Seal(nil, nil, []byte(text), []byte(purpose)))
}

func (c *credential) open(sealed, purpose string) (string, error) {
	text, err := c.sealer.Open(nil, nil, []byte(sealed), []byte(purpose))
	if err != nil {
		return "", errors.New("the server passed on something that was not made with the secret")
	}
	return string(text), nil
}

// mask returns a stand-in for text that the server can only compare.
func (c *credential) mask(text string) string {
	mac := hmac.New(sha256.New, c.masker)
	mac.Write([]byte(text))
	return string(mac.Sum(nil))
}

// A server cannot hold the keys of worlds that it has not met, so package wire's handshake
// uses this public one, and settles only the version. Then both ends take new ciphers from
// a Diffie-Hellman exchange:
//
//	server > a fresh public key
//	client > its Key, and a fresh salt
//
// Only the holder of the secret can then produce a message that the server can read.
const (
	doorKey  = "tutti rendezvous"
	saltSize = 16
)

// prove is the client's part.
func (c *credential) prove(conn *wire.Conn) error {
	var server Key
	if err := errors.Join(conn.Prove(), conn.Receive(server[:])); err != nil {
		return err
	}
	own := c.key()
	answer := append(own[:], make([]byte, saltSize)...)
	_, _ = rand.Read(answer[len(own):]) // never fails
	var err error
	if conn.Out, conn.In, err = ciphers(c.private, server, slices.Concat(server[:], answer)); err != nil {
		return err
	}
	return conn.Send(answer)
}

// challenge is the server's part. The key is proved once a message has been read.
func challenge(conn *wire.Conn) (Key, error) {
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		return Key{}, err
	}
	var answer [len(Key{}) + saltSize]byte
	own := private.PublicKey().Bytes()
	if err := errors.Join(conn.Send(own), conn.Receive(answer[:])); err != nil {
		return Key{}, err
	}
	key := Key(answer[:])
	conn.In, conn.Out, err = ciphers(private, key, slices.Concat(own, answer[:]))
	return key, err
}

func ciphers(private *ecdh.PrivateKey, other Key, transcript []byte) (client, server *wire.Cipher, err error) {
	public, err := ecdh.X25519().NewPublicKey(other[:])
	if err != nil {
		return nil, nil, err
	}
	shared, err := private.ECDH(public)
	if err != nil {
		return nil, nil, err
	}
	shared = append(shared, transcript...)
	return wire.NewCipher(wire.Derive(shared, "client's records")), wire.NewCipher(wire.Derive(shared, "server's records")), nil
}

func receive(conn *wire.Conn, limit int) (Message, error) {
	data, err := conn.ReceiveMessage(limit)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}
