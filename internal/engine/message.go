package engine

import "math/bits"

// A Message has arrived, in full, in part or as an offer, before its receive.
type Message struct {
	entries        [patterns]node[Message]
	earlier, later *Message
	peer           *peer
	source         int32
	size           int
	data           []byte // what has come of an eager message
	isOffer        bool
	offer          offer
	gen            uint32 // rises when the message is recycled
}

func (m *Message) key() key { return m.entries[0].key }

func (m *Message) status() Status {
	return Status{Source: int(m.source), Tag: int(m.key().tag), Bytes: m.size}
}

const (
	smallestClass = 6
	// keptMessageBytes bounds the memory of the messages that wait to be used again.
	keptMessageBytes = 8 << 20
)

// A messagePool recycles messages with their storage, which comes in powers of two.
type messagePool struct {
	freeMessages [32]*Message
	keptBytes    int
}

func (p *messagePool) newMessage(room int) *Message {
	class := max(bits.Len(uint(max(room, 1)-1)), smallestClass)
	m := p.freeMessages[class]
	if m == nil {
		m = &Message{data: make([]byte, 0, 1<<class)}
		for i := range m.entries {
			m.entries[i].owner = m
		}
		return m
	}
	p.freeMessages[class] = m.later
	p.keptBytes -= cap(m.data) + messageOverhead
	return m
}

func (p *messagePool) freeMessage(m *Message) {
	m.gen++
	if p.keptBytes > keptMessageBytes {
		return
	}
	class := bits.Len(uint(cap(m.data) - 1))
	m.data, m.isOffer, m.earlier = m.data[:0], false, nil
	m.later, p.freeMessages[class] = p.freeMessages[class], m
	p.keptBytes += cap(m.data) + messageOverhead
}
