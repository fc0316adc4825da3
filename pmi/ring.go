package pmi

// A Segment is a run of consecutive positions in a ring exchange.
//
// As an [Event] it says that all the host's ranks have entered the exchange.
// Join the hosts' segments with [JoinSegments], in a tree if need be; hand out
// their places with [SplitSegment]; and give each host's to [Server.FinishRing].
type Segment struct {
	Count       int
	Left, Right string // the values at its first and last position
}

// JoinSegments returns the segment made of parts, which must not be empty.
func JoinSegments(parts []Segment) Segment {
	whole := Segment{Left: parts[0].Left, Right: parts[len(parts)-1].Right}
	for _, part := range parts {
		whole.Count += part.Count
	}
	return whole
}

// Closed returns the place of a segment that is the whole ring.
func (s Segment) Closed() Neighbours { return Neighbours{Left: s.Right, Right: s.Left} }

// SplitSegment returns the place of each of parts, given that of their join.
func SplitSegment(whole Neighbours, parts []Segment) []Neighbours {
	places := make([]Neighbours, len(parts))
	next := whole
	for i, part := range parts {
		places[i] = next
		if i+1 < len(parts) {
			places[i].Right = parts[i+1].Left
		}
		next.Position, next.Left = next.Position+part.Count, part.Right
	}
	return places
}

// A ringEntry is a rank that waits in a ring exchange.
type ringEntry struct {
	segment Segment
	answer  func(Neighbours)
}

func (s *Server) enterRing(m *member, entry ringEntry) error {
	if m.ring.answer != nil {
		return protocolError("a second ring exchange began before the first had ended")
	}
	m.ring = entry
	s.step(m)
	if s.inRing++; s.inRing == len(s.members) {
		s.emit(JoinSegments(s.ringParts()))
	}
	return nil
}

func (s *Server) ringParts() []Segment {
	parts := make([]Segment, len(s.members))
	for i, m := range s.members {
		parts[i] = m.ring.segment
	}
	return parts
}

// FinishRing ends a ring exchange, given the place of the host's segment.
func (s *Server) FinishRing(place Neighbours) {
	if s.inRing < len(s.members) {
		return
	}
	for i, place := range SplitSegment(place, s.ringParts()) {
		s.members[i].ring.answer(place)
		s.members[i].ring = ringEntry{}
	}
	s.inRing = 0
}
