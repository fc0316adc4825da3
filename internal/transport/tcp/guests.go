package tcp

import "github.com/tutti-mpi/tutti/internal/wire"

// Guests describes peers that share no world with this process, and so neither a secret nor
// a numbering. Its methods may be called from any goroutine.
type Guests interface {
	// Key returns what this process and a peer that it reaches prove to each other.
	Key(peer int) []byte
	// Sign returns the number that this process gives when it calls.
	Sign() int
	// Signed returns the peers that give a number.
	Signed(sign int) []int
	// Precedes is true at just one end of each pair.
	Precedes(peer int) bool
	// Watches reports whether a peer is sure to call before it closes in good order, as this
	// process is to call it.
	Watches(peer int) bool
}

// Listen takes over a further listener. It may be called without the engine's lock, after Open.
func (t *Transport) Listen(listener *wire.Socket) {
	t.closing.RLock()
	defer t.closing.RUnlock()
	if t.closed {
		listener.Close()
	} else {
		t.connector.serve(listener)
	}
}

// guestKeys returns the keys of the guests that a caller may be.
func (c *connector) guestKeys(sign int) (keys [][]byte) {
	for _, peer := range c.Guests.Signed(sign) {
		keys = append(keys, c.Guests.Key(peer))
	}
	return keys
}

// admitGuest finds out by its key which guest has called.
func (c *connector) admitGuest(conn *wire.Conn) {
	sign := conn.Peer
	conn.Peer = -1
	for _, peer := range c.Guests.Signed(sign) {
		if conn.Proved(c.Guests.Key(peer)) {
			conn.Peer = peer
		}
	}
	c.admit(conn)
}
