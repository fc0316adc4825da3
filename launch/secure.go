package launch

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// Links between hosts are TLS 1.3, with a fresh key at each end that the other
// knows beforehand. The parent's is on the agent's command line, and the agent's
// comes back through the remote shell, so nothing secret travels at all. An agent
// started by hand has no way back; its key is derived from a shared secret.

// minSecret is the length of the shortest secret that a user may supply.
const minSecret = 16

// A publicKey is the digest of a key, in the text form that command lines carry.
type publicKey string

// publicKeyOf returns "" for a key of another kind.
func publicKeyOf(key crypto.PublicKey) publicKey {
	point, ok := key.(*ecdsa.PublicKey)
	if !ok {
		return ""
	}
	encoded, err := point.Bytes()
	if err != nil {
		return ""
	}
	digest := sha256.Sum256(encoded)
	return publicKey(base64.RawURLEncoding.EncodeToString(digest[:]))
}

// An identity is a key, and the certificate in which TLS wants to find it.
type identity struct {
	public      publicKey
	certificate tls.Certificate
}

func newIdentity(key *ecdsa.PrivateKey) (identity, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return identity{publicKeyOf(key.Public()), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}}, err
}

// freshIdentity uses P-256, whose tables are in the program. Those of Ed25519
// would have to be computed by every agent.
func freshIdentity() (identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return identity{}, err
	}
	return newIdentity(key)
}

// derivedIdentity returns the identity of a host's agent under the given parent.
func derivedIdentity(secret []byte, parent publicKey, host string) (identity, error) {
	if len(secret) < minSecret {
		return identity{}, fmt.Errorf("the secret has %d bytes, and needs at least %d", len(secret), minSecret)
	}
	scalar, err := hkdf.Key(sha256.New, secret, []byte(parent), "tutti agent "+host, 32)
	if err != nil {
		return identity{}, err
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar) // one in 2^32 is refused
	if err != nil {
		return identity{}, err
	}
	return newIdentity(key)
}

// config returns the settings for either end. admit judges the other's key.
func (id identity) config(admit func(publicKey) error) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		CurvePreferences:            []tls.CurveID{tls.CurveP256},
		Certificates:                []tls.Certificate{id.certificate},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, // there is no authority: VerifyConnection checks the key itself
		VerifyConnection: func(state tls.ConnectionState) error {
			key := publicKeyOf(state.PeerCertificates[0].PublicKey)
			if key == "" {
				return errStranger
			}
			return admit(key)
		},
	}
}

var errStranger = errors.New("the other end does not belong to this job")

// A secureConn is a link's connection to another host.
type secureConn struct{ *tls.Conn }

// Close does not say goodbye, which could block on a host that is lost. Messages mark their own end.
func (c *secureConn) Close() error { return c.NetConn().Close() }

// cutOff reports whether the other host's kernel has left data or probes
// unanswered for the time-out. A launcher that is merely stopped does not count.
func (c *secureConn) cutOff(timeout time.Duration) (lost bool) {
	raw, err := c.NetConn().(*net.TCPConn).SyscallConn()
	if err != nil {
		return true
	}
	return raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		lost = err == nil && (info.Unacked > 0 || info.Probes > 1) && time.Duration(info.Last_ack_recv)*time.Millisecond > timeout
	}) != nil || lost
}
