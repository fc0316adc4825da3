package launch

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"
)

const (
	// callTimeout bounds an agent's attempts to reach its parent.
	callTimeout = 20 * time.Second
	// stagger is the head start of one address's handshake over the next, and of addresses over names.
	stagger = 100 * time.Millisecond
)

// Lines that an agent, or the script around it, writes to the remote shell's standard output.
const (
	sayKey    = "tutti-agent-key"    // followed by the host and its public key
	sayAbsent = "tutti-agent-absent" // followed by the host, which lacks the program
)

// secretInEnvironment stands in for the name of the secret's file.
const secretInEnvironment = "-"

// callBack connects a remote agent to its parent. The arguments are the ticket,
// the host's name and, if the agent is started by hand, the file of the secret.
func callBack(args []string) (*secureConn, error) {
	ticket := strings.Split(args[0], ",")
	if len(args) < 2 || len(args) > 3 || len(ticket) < 3 {
		return nil, errors.New("an agent takes a ticket, a host name and perhaps a file, as its launcher gives them")
	}
	parent, port, addresses, host := publicKey(ticket[0]), ticket[1], ticket[2:], args[1]
	id, err := identify(parent, host, args[2:])
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return callAny(ctx, addresses, port, id.config(func(key publicKey) error {
		if key != parent {
			return errStranger
		}
		return nil
	}))
}

// identify gives the agent a key that its parent will know.
func identify(parent publicKey, host string, secretFile []string) (identity, error) {
	if len(secretFile) > 0 {
		secret, err := readSecret(secretFile[0])
		if err != nil {
			return identity{}, err
		}
		return derivedIdentity(secret, parent, host)
	}
	id, err := freshIdentity()
	if err == nil {
		_, err = fmt.Printf("\n%s %s %s\n", sayKey, host, id.public)
	}
	return id, err
}

// EnvironmentSecret returns the secret in TUTTI_SECRET or in the file that
// TUTTI_SECRET_FILE names, or nil if neither is set.
func EnvironmentSecret(getenv func(string) string) ([]byte, error) {
	if secret := getenv("TUTTI_SECRET"); secret != "" {
		return []byte(secret), nil
	}
	if path := getenv("TUTTI_SECRET_FILE"); path != "" {
		return readSecret(path)
	}
	return nil, nil
}

func readSecret(path string) ([]byte, error) {
	if path == secretInEnvironment && os.Getenv("TUTTI_SECRET_FILE") != path {
		secret, err := EnvironmentSecret(os.Getenv)
		if secret == nil && err == nil {
			err = errors.New("the agent needs the launcher's TUTTI_SECRET or TUTTI_SECRET_FILE")
		}
		return secret, err
	}
	secret, err := os.ReadFile(path)
	return bytes.TrimSpace(secret), err
}

// callAny tries all addresses together, and keeps the first that proves to be the parent's.
func callAny(ctx context.Context, addresses []string, port string, config *tls.Config) (*secureConn, error) {
	type attempt struct {
		index int
		conn  *tls.Conn
		err   error
	}
	attempts, turn := make(chan attempt, len(addresses)), make(chan struct{}, 1)
	for i, address := range addresses {
		go func() {
			conn, err := call(ctx, address, port, config, turn, len(addresses) > 1)
			attempts <- attempt{i, conn, err}
		}()
	}
	problems := make([]string, len(addresses))
	for range addresses {
		a := <-attempts
		if a.err == nil {
			return &secureConn{a.conn}, nil // the parent closes any other that gets through
		}
		problems[a.index] = fmt.Sprintf("%s: %v", addresses[a.index], a.err)
	}
	return nil, fmt.Errorf("cannot reach the launcher on port %s: %s", port, strings.Join(problems, "; "))
}

// call connects to one address. Handshakes cost time at both ends, so each
// waits briefly for its turn, which a successful one never gives back.
func call(ctx context.Context, address, port string, config *tls.Config, turn chan struct{}, others bool) (*tls.Conn, error) {
	if ip, err := netip.ParseAddr(address); others && (err != nil || ip.IsLoopback() && ip.Is6()) {
		pause(ctx, stagger)
	}
	dialer := net.Dialer{KeepAlive: -1}
	raw, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(address, port))
	for errors.As(err, new(*net.DNSError)) && pause(ctx, 5*stagger) { // a new host's name may appear late
		raw, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(address, port))
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, err
	}
	giveBack := func() {}
	select {
	case turn <- struct{}{}:
		giveBack = func() { <-turn }
	case <-time.After(5 * stagger):
	case <-ctx.Done():
	}
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		giveBack()
		return nil, err
	}
	return conn, nil
}

// pause sleeps, and reports whether ctx lasted that long.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
