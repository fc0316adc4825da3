package launch

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

const (
	headerSize = 5       // a frame begins with its body's length, big-endian, and its kind
	maxFrame   = 1 << 30 // bounds a fence's entries
	// chunkSize is the most output that one message carries.
	chunkSize = 256 << 10
	// smallOutput is the size up to which output is copied rather than kept in a chunk.
	smallOutput = 16 << 10
)

// A chunk holds the body of a large output message.
type chunk [chunkSize + 2*binary.MaxVarintLen64]byte

// cost returns the credit that an output takes, in a window of the given size.
// It covers the receiver's memory, and limits a window to maxQueued messages.
func (m *output) cost(window int) int {
	if len(m.Data) > smallOutput {
		return chunkSize
	}
	return len(m.Data) + window/maxQueued
}

const maxQueued = 1024

// A link carries messages between an agent and its parent. Sending control
// messages never blocks, and may begin before there is a connection.
type link struct {
	mu      sync.Mutex
	changed sync.Cond
	conn    io.ReadWriteCloser
	queue   []byte // frames to write
	writing bool   // a goroutine is emptying the queue
	closed  bool
	credit  int

	writeMu sync.Mutex // keeps frames whole
	reader  *bufio.Reader
	chunks  sync.Pool
}

func newLink() *link {
	l := &link{}
	l.changed.L = &l.mu
	return l
}

// attach gives the link its connection, and reports whether it was still wanted.
func (l *link) attach(conn io.ReadWriteCloser) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.conn != nil {
		return false
	}
	l.conn, l.reader = conn, bufio.NewReader(conn)
	l.startWriter()
	return true
}

// appendFrame encodes m, leaving room in its length for extra bytes that follow.
func appendFrame(frames []byte, m message, extra int) []byte {
	start := len(frames)
	c := codec{data: append(frames, 0, 0, 0, 0, byte(m.kind()))}
	m.code(&c)
	binary.BigEndian.PutUint32(c.data[start:], uint32(len(c.data)-start-headerSize+extra))
	return c.data
}

func (l *link) send(m message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.queue = appendFrame(l.queue, m, 0)
		l.startWriter()
	}
}

func (l *link) startWriter() {
	if l.conn != nil && !l.writing && len(l.queue) > 0 {
		l.writing = true
		go l.writeQueue()
	}
}

func (l *link) writeQueue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) > 0 {
		frames := l.queue
		l.queue = nil
		l.mu.Unlock()
		l.write(frames)
		l.mu.Lock()
	}
	l.writing = false
	l.changed.Broadcast()
}

func (l *link) write(pieces ...[]byte) {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	for _, piece := range pieces {
		_, _ = l.conn.Write(piece) // the reader learns of a broken connection
	}
}

// flush waits until what was sent has been written, if there is a connection.
func (l *link) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.writing && !l.closed {
		l.changed.Wait()
	}
}

// sendOutput waits for credit, and returns once m.Data has been written or dropped.
func (l *link) sendOutput(m *output, window int) {
	l.mu.Lock()
	for l.credit <= 0 && !l.closed {
		l.changed.Wait()
	}
	l.credit -= m.cost(window)
	l.mu.Unlock()
	header := appendFrame(nil, m, len(m.Data))
	if len(m.Data) <= smallOutput {
		l.write(append(header, m.Data...))
	} else {
		l.write(header, m.Data)
	}
}

func (l *link) addCredit(amount int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.credit += amount
	l.changed.Broadcast()
}

// receive returns the next message. One goroutine may call it, after attach.
func (l *link) receive() (message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(l.reader, header[:]); err != nil {
		return nil, err
	}
	size, k := int(binary.BigEndian.Uint32(header[:])), kind(header[4])
	if size > maxFrame || k == kindOutput && size > len(chunk{}) {
		return nil, fmt.Errorf("%w: %d bytes long", errMalformed, size)
	}
	var body []byte
	var buffer *chunk
	var err error
	switch {
	case size > len(chunk{}): // memory follows the bytes that come, not the length claimed
		if body, err = io.ReadAll(io.LimitReader(l.reader, int64(size))); err == nil && len(body) < size {
			err = io.ErrUnexpectedEOF
		}
	case k == kindOutput && size > smallOutput+2*binary.MaxVarintLen64:
		if buffer, _ = l.chunks.Get().(*chunk); buffer == nil {
			buffer = new(chunk)
		}
		body = buffer[:size]
		_, err = io.ReadFull(l.reader, body)
	default:
		body = make([]byte, size)
		_, err = io.ReadFull(l.reader, body)
	}
	if err != nil {
		return nil, err
	}
	m, err := decode(k, body)
	if o, ok := m.(*output); ok {
		o.buffer = buffer
	}
	return m, err
}

// recycle takes back the memory of an output that came from receive.
func (l *link) recycle(m *output) {
	if m.buffer != nil {
		l.chunks.Put(m.buffer)
	}
}

// close drops the connection and what is still queued.
func (l *link) close() {
	l.mu.Lock()
	conn := l.conn
	l.closed, l.queue = true, nil
	l.changed.Broadcast()
	l.mu.Unlock()
	if conn != nil {
		conn.Close()
	}
}

// attached reports whether the link has ever had a connection.
func (l *link) attached() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn != nil
}
