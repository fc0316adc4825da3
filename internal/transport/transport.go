// Package transport is the contract between the engine and whatever moves its bytes.
//
// A transport carries frames, each a Header and Len bytes of payload, reliably and in
// order from one peer to another. Peers are numbered by their rank in the world. The
// engine holds its lock for every call here unless the method says otherwise, so no
// method may block, and the steady state may not allocate.
package transport

import "errors"

// ErrAbsent in the error of Gone means that the peer had left before it was first
// called, so that this process cannot tell whether it closed or died. Its neighbours can.
var ErrAbsent = errors.New("it was gone before it was first called")

const (
	// MaxFrame is the largest payload of a frame.
	MaxFrame = 1 << 20
	// Whole is the payload size up to which a frame is never split: Begin takes all of
	// it or nothing, and Frame delivers all of it at once.
	Whole = 32
)

// Header opens a frame. A transport reads only Len.
type Header struct {
	Context uint64
	Tag     int32
	Source  int32
	Len     uint32
	Kind    uint32 // below 1<<31: a transport may use the rest for its own frames
}

// A Link sends frames to one peer. It never calls the Sink, and it keeps no slice that
// it is given. A link that is still connecting, or whose peer is gone, may look full.
type Link interface {
	// Begin starts a frame and takes the first n bytes of data, which is a prefix of the
	// payload. It does nothing and reports false if the link is full.
	Begin(h Header, data []byte) (n int, ok bool)
	// Continue takes the first n further bytes of the frame that is not yet complete.
	Continue(data []byte) (n int)
	// Space lends up to n bytes, or none if the link is full, in which to assemble
	// scattered data. If the next call is Begin or Continue with exactly that slice, it
	// takes all of it.
	Space(n int) []byte
}

// A Sink receives frames during Poll. It may use any Link meanwhile, and keeps no slice
// that it is given. A result of false asks Poll to return soon, because a caller's wait
// is over; frames left behind are delivered by a later Poll.
type Sink interface {
	// Frame delivers a header and a prefix of its payload, possibly empty.
	Frame(peer int, h Header, data []byte) (more bool)
	// More delivers further bytes of the peer's current frame.
	More(peer int, data []byte) (more bool)
	// Window returns the memory where the next bytes of the peer's current frame belong,
	// or nil. A transport may fill a prefix of it and hand that to More, saving a copy.
	// It is valid until the next call of the Sink.
	Window(peer int) []byte
	// Gone reports, once and after the peer's last frame, that it has closed (err is nil)
	// or has died or cannot be reached.
	Gone(peer int, err error)
	// Nudge asks for a Poll soon. It may be called from any goroutine, without the lock.
	Nudge()
}

// A Transport connects one process to some of its peers, on demand.
type Transport interface {
	// Name is the transport's word in TUTTI_TRANSPORT.
	Name() string
	// Open is the first call, and names the receiver of all frames.
	Open(sink Sink)
	// Reaches reports whether this transport can serve peer.
	Reaches(peer int) bool
	// Link returns the link to a peer that it reaches; the engine asks once a peer. From
	// then on the peer's departure is reported by Gone, even if nothing was ever sent.
	Link(peer int) Link
	// Poll delivers a bounded amount of what has arrived, pushes out what links have
	// gathered, and reports whether anything happened.
	Poll() bool
	// Arm announces that the engine will poll once more and then sleep: whatever that
	// Poll misses, including room on a link that was full, must end Wait.
	Arm()
	// Wait blocks until a Poll may have work, or until Interrupt. It may return early.
	// One goroutine calls it, without the lock, and Arm may be called again meanwhile.
	Wait()
	// Interrupt makes the current and every later Wait return. It needs no lock.
	Interrupt()
	// Close hands the frames already taken to their peers, within a bounded time, says
	// goodbye and releases everything. It may block, and is called without the lock,
	// after Wait has returned for the last time. It does not call the Sink. If orderly
	// is false it does none of the courtesies, and peers see a death.
	Close(orderly bool) error
}

// Memory is storage that all the peers of a transport can address. The transports
// within a host offer it. Its methods are safe without the lock.
type Memory interface {
	// Alloc reserves n zeroed bytes, aligned to a page. Touching them cannot fault.
	Alloc(n int) (Block, error)
	// Map gives access to the n bytes that a peer's Alloc returned under id.
	Map(id uint64, n int) (Block, error)
	// Unmap ends this process's access to a block.
	Unmap(b Block)
	// Free is Unmap, and also returns the storage to the system. Any one peer calls it.
	Free(b Block)
}

// A Block is a piece of Memory.
type Block struct {
	ID    uint64 // the same in every process, never zero, and never used again
	Bytes []byte
}

// A Tap lets a receiver that waits for one peer watch it alone, without Poll.
type Tap interface {
	// Peek looks a number of times, pausing in between, for a frame that has come whole.
	// It returns a nil header if there is none; Poll delivers what Peek passes by.
	Peek(times int) (*Header, []byte)
	// Skip consumes the frame that Peek has just returned.
	Skip()
}

// A Local transport serves the peers of one host, this process among them.
type Local interface {
	Transport
	Memory
	// Members is the number of peers that it reaches.
	Members() int
	// Tap returns the tap on a peer's frames, or nil before the first has been delivered.
	Tap(peer int) Tap
	// Wake ends the Wait of a peer that is armed, so that it looks at shared memory again.
	Wake(peer int)
	// Yield offers the processor to the other members. It needs no lock.
	Yield()
}
