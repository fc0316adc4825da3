package pmi

import "slices"

// A Segment is a run of consecutive positions in a ring exchange.
//
// As an [Event] it says that all the host's ranks have entered the exchange.
// Join the hosts' segments with [JoinSegments], in a tree if need be; hand out
// their places with [SplitSegment]; and give each host's to [Server.FinishRing].
type Segment struct {
	Count       int
	Left, Right string // the values at its first and last position
}

// JoinSegments returns the segment made of parts, of which some may be empty.
func JoinSegments(parts []Segment) (whole Segment) {
	for _, part := range parts {
		if part.Count == 0 {
			continue
		}
		if whole.Count == 0 {
			whole.Left = part.Left
		}
		whole.Count, whole.Right = whole.Count+part.Count, part.Right
	}
	return whole
}

// Closed returns the place of a segment that is the whole ring.
func (s Segment) Closed() Neighbours { return Neighbours{Left: s.Right, Right: s.Left} }

// SplitSegment returns the place of each of parts, given that of their join.
func SplitSegment(whole Neighbours, parts []Segment) []Neighbours {
	places := make([]Neighbours, len(parts))
	for i, part := range parts {
		places[i] = whole
		if part.Count > 0 {
			whole.Position, whole.Left = whole.Position+part.Count, part.Right
		}
	}
	for i, part := range slices.Backward(parts) {
		places[i].Right = whole.Right
		if part.Count > 0 {
			whole.Right = part.Left
		}
	}
	return places
}

// A ringEntry is a rank that waits in a ring exchange.
type ringEntry struct {
	segment Segment
	answer  func(Neighbours)
}

func (s *Server) enterRing(m *member, entry ringEntry) error {
	if m.ring.answer != nil || m.retired {
		return protocolError("a second ring exchange began before the first had ended")
	}
	m.ring = entry
	s.step(m)
	s.inRing++
	s.reportRing()
	return nil
}

func (s *Server) reportRing() {
	if s.allIn(s.inRing) && !s.ringed {
		s.ringed = true
		s.emit(JoinSegments(s.ringParts()))
	}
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
	for i, place := range SplitSegment(place, s.ringParts()) {
		if answer := s.members[i].ring.answer; answer != nil {
			answer(place)
		}
		s.members[i].ring = ringEntry{}
	}
	s.inRing, s.ringed = 0, false
}
