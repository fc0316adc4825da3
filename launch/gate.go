package launch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// handshakeTimeout bounds what a stranger can take of a gate's time. TLS bounds the bytes.
const handshakeTimeout = 30 * time.Second

// A gate is where a node's remote children call back. It is open only until they have.
type gate struct {
	node     *node
	identity identity
	listener net.Listener
	// ticket is all that a child needs to call: KEY,PORT,ADDRESS... It is no secret.
	ticket string
	ctx    context.Context // ends when the gate closes
	close  context.CancelCauseFunc

	mu       sync.Mutex
	expected map[publicKey]*child
	learned  chan struct{} // closed and replaced when expected grows
	missing  int
}

func (n *node) openGate(children int) (*gate, error) {
	remote := n.plan.Remote
	addresses, err := remote.callBackAddresses()
	if err != nil {
		return nil, err
	}
	g := &gate{node: n, expected: map[publicKey]*child{}, learned: make(chan struct{}), missing: children}
	if g.identity, err = freshIdentity(); err != nil {
		return nil, err
	}
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	for port := remote.Ports[0]; g.listener == nil; port++ {
		if g.listener, err = config.Listen(n.ctx, "tcp", ":"+strconv.Itoa(port)); err != nil && port >= remote.Ports[1] {
			return nil, err
		}
	}
	g.ticket = fmt.Sprintf("%s,%d,%s", g.identity.public, g.listener.Addr().(*net.TCPAddr).Port, strings.Join(addresses, ","))
	g.ctx, g.close = context.WithCancelCause(n.ctx)
	context.AfterFunc(g.ctx, func() { g.listener.Close() })
	go g.accept()
	return g, nil
}

// callBackAddresses returns every way in which a child might reach this host, the likeliest first.
func (r Remote) callBackAddresses() (names []string, err error) {
	if r.Address != "" {
		return []string{r.Address}, Host{Name: r.Address}.check()
	}
	addresses, err := interfaceAddresses(r.Interface)
	if err == nil && len(addresses) == 0 {
		err = errors.New("there is no address")
	}
	if err != nil {
		return nil, fmt.Errorf("network interface %q: %w", r.Interface, err)
	}
	// Loopback serves a "remote" shell that stays on this machine.
	for _, loopback := range []bool{false, true} {
		for _, address := range slices.DeleteFunc(slices.Clone(addresses), func(a netip.Addr) bool { return a.IsLoopback() != loopback }) {
			names = append(names, address.String())
		}
	}
	if name, err := os.Hostname(); err == nil && r.Interface == "" && plainName(name, "") {
		names = append(names, name) // it may lead through address translation
	}
	return names, nil
}

// expect admits the holder of a key as the given child.
func (g *gate) expect(key publicKey, c *child) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expected[key] = c
	close(g.learned)
	g.learned = make(chan struct{})
}

// identify returns the child with a key. An agent may call before its key has come through the remote shell.
func (g *gate) identify(ctx context.Context, key publicKey) (*child, error) {
	for {
		g.mu.Lock()
		c, learned := g.expected[key], g.learned
		g.mu.Unlock()
		if c != nil {
			return c, nil
		}
		if g.node.plan.Remote.Method == Manual {
			return nil, errStranger
		}
		select {
		case <-learned:
		case <-ctx.Done():
			return nil, errStranger
		}
	}
}

func (g *gate) accept() {
	for {
		conn, err := g.listener.Accept()
		switch {
		case err == nil:
			go g.admit(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until strangers time out
		}
	}
}

func (g *gate) admit(raw net.Conn) {
	ctx, cancel := context.WithTimeout(g.ctx, handshakeTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	var c *child
	conn := tls.Server(raw, g.identity.config(func(key publicKey) (err error) {
		c, err = g.identify(ctx, key)
		return err
	}))
	// An agent may get through on several addresses. It sends a heartbeat on the one that it keeps.
	var first [headerSize]byte
	if n, _ := conn.Read(first[:]); n != headerSize || kind(first[4]) != kindHeartbeat || !keep() {
		return
	}
	if g.node.connected(c, &secureConn{conn}, true) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.missing--; g.missing == 0 {
			g.close(nil)
		}
	}
}
