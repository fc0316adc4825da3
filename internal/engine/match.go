package engine

// A matcher pairs receives with messages in MPI's order, in constant time.
//
// A receive is filed under its pattern and numbered; a message takes the lowest number
// among the four patterns that it fits. A message that finds none is filed under each
// kind of pattern that receives have used so far, so that a receive looks in one place.
//
// Most programs receive a peer's messages in the order that they come. So receives that
// name a peer first wait in its own queue, and are filed only once that guess has failed.
type matcher struct {
	posted      table[request]
	postedWild  int // receives in posted that have a wildcard
	postedCount uint64

	unexpected table[Message]
	indexed    [patterns]bool // besides pattern 0
	first      *Message       // the list of unexpected messages, in order of arrival
	last       *Message
	offers     map[offerID]*Message // those of the list; nil until the first is recalled
}

type offerID struct {
	peer    *peer
	request uint32
}

func (m *Message) offerID() offerID { return offerID{m.peer, m.offer.request} }

// post adds a receive, whose peer is nil if it takes any.
func (m *matcher) post(r *request, k key) {
	m.postedCount++
	r.order, r.stage, r.entry.key = m.postedCount, posted, k
	if r.peer != nil {
		r.peer.unfiled.push(r)
	} else {
		m.file(r)
	}
}

func (m *matcher) file(r *request) {
	m.posted.push(&r.entry, r.entry.key)
	if r.entry.key.pattern() != 0 {
		m.postedWild++
	}
}

func (m *matcher) fileAll(p *peer) {
	for p.unfiled.first != nil {
		m.file(p.unfiled.pop())
	}
}

func (m *matcher) unpost(r *request) {
	if r.peer != nil {
		m.fileAll(r.peer)
	}
	m.unfile(r)
}

func (m *matcher) unfile(r *request) {
	r.stage = running
	m.posted.remove(&r.entry)
	if r.entry.key.pattern() != 0 {
		m.postedWild--
	}
}

// takeReceive removes and returns the oldest receive that fits an envelope, if any.
func (m *matcher) takeReceive(p *peer, channel uint64, tag int32) *request {
	if r := p.unfiled.first; r != nil && m.posted.keys == 0 && r.entry.key.channel == channel && r.tag == tag {
		p.unfiled.first, r.next, r.stage = r.next, nil, running
		return r
	}
	if m.fileAll(p); m.posted.keys == 0 {
		return nil
	}
	k := key{channel, p.id, tag}
	link := m.posted.find(k)
	best := *link
	if m.postedWild == 0 {
		if best == nil {
			return nil
		}
		m.posted.unlink(link, best)
		best.owner.stage = running
		return best.owner
	}
	for pattern := 1; pattern < patterns; pattern++ {
		if n := m.posted.oldest(k.widen(pattern)); n != nil && (best == nil || n.owner.order < best.owner.order) {
			best = n
		}
	}
	if best == nil {
		return nil
	}
	m.unfile(best.owner)
	return best.owner
}

// keep files a message that no receive has asked for.
func (m *matcher) keep(msg *Message, k key) {
	m.unexpected.push(&msg.entries[0], k)
	for pattern := 1; pattern < patterns; pattern++ {
		if m.indexed[pattern] {
			m.unexpected.push(&msg.entries[pattern], k.widen(pattern))
		}
	}
	msg.earlier, msg.later = m.last, nil
	if m.last == nil {
		m.first = msg
	} else {
		m.last.later = msg
	}
	m.last = msg
	if m.offers != nil && msg.isOffer {
		m.offers[msg.offerID()] = msg
	}
}

// findOffer returns the unexpected message that offers a peer's request, if any.
func (m *matcher) findOffer(p *peer, request uint32) *Message {
	if m.offers == nil {
		m.offers = map[offerID]*Message{}
		for msg := m.first; msg != nil; msg = msg.later {
			if msg.isOffer {
				m.offers[msg.offerID()] = msg
			}
		}
	}
	return m.offers[offerID{p, request}]
}

// findMessage returns the oldest unexpected message that fits a pattern, if any.
func (m *matcher) findMessage(k key) *Message {
	if m.first == nil {
		return nil
	}
	if pattern := k.pattern(); pattern != 0 && !m.indexed[pattern] {
		m.indexed[pattern] = true
		for msg := m.first; msg != nil; msg = msg.later {
			m.unexpected.push(&msg.entries[pattern], msg.key().widen(pattern))
		}
	}
	if n := m.unexpected.oldest(k); n != nil {
		return n.owner
	}
	return nil
}

func (m *matcher) takeMessage(msg *Message) {
	if m.offers != nil && msg.isOffer {
		delete(m.offers, msg.offerID())
	}
	for pattern := range patterns {
		if pattern == 0 || m.indexed[pattern] {
			m.unexpected.remove(&msg.entries[pattern])
		}
	}
	if msg.earlier == nil {
		m.first = msg.later
	} else {
		msg.earlier.later = msg.later
	}
	if msg.later == nil {
		m.last = msg.earlier
	} else {
		msg.later.earlier = msg.earlier
	}
}
