// Package rendezvous lets running processes find each other and form a world, with no
// launcher, and keeps names that they publish. Programs normally reach it through package
// mpi; docs/joining.md is the manual.
//
// [Registry] and [Names] are state machines that take messages and return replies.
// [Server], [Member] and [Directory] drive them over TCP.
//
// A server never learns a secret. A client derives a key pair from its secret and proves
// that it holds the private half; the public half, its [Key], tells the members of one
// world from strangers. What members pass to each other through the server is encrypted
// with the secret, so a false server can keep a world from forming but cannot enter it.
package rendezvous

// The limits of the protocol.
const (
	MinSecret = 16       // bytes
	MaxSize   = 1 << 20  // members of a world
	MaxName   = 255      // bytes in the name of a world, a process or a service
	MaxValue  = 16 << 10 // bytes in a published value
)

// A Reason is why a server has turned a member away. Use it with [errors.Is].
type Reason int

// The reasons.
const (
	ErrLate        Reason = iota + 1 // the world has all its members
	ErrDuplicate                     // another member holds the rank
	ErrWrongSize                     // the world has another size
	ErrWrongSecret                   // the world has another secret, or the server does not admit this one
	ErrStale                         // a later attempt of the world has begun
	ErrIncomplete                    // the wait ended before all members had come
	ErrBroken                        // a member left while the world was forming
	ErrFull                          // the server is at one of its limits
	ErrInvalid                       // the request breaks the protocol
	errClosing                       // the server is going away, and another may take its place
)

func (r Reason) Error() string {
	texts := [...]string{
		"refused", "late", "duplicate rank", "wrong size", "wrong secret", "stale attempt",
		"members are missing", "a member has left", "the server is full", "invalid request", "the server is closing",
	}
	if r < 0 || int(r) >= len(texts) {
		r = 0
	}
	return texts[r]
}
