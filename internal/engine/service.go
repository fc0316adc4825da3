package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

// A Service answers the messages of a channel without any call of the program's, as the
// target of one-sided communication must. It takes them one at a time, in order of arrival:
// the next waits until the transfer that the last has started is over.
type Service struct {
	e        *Engine
	channel  *Channel
	payloads *Channel // that its Receive and Send use
	answer   func(source int, message []byte)

	waiting  []*Message
	taken    int
	transfer *request
	then     func()
}

// Serve starts a service, before any message for it can come. The function answer runs with
// the engine's lock, on any goroutine, and may call only the service's Receive, Send and Lost.
func (e *Engine) Serve(ch, payloads *Channel, answer func(source int, message []byte)) *Service {
	e.lock()
	defer e.unlock()
	s := &Service{e: e, channel: ch, payloads: payloads, answer: answer}
	e.services = append(e.services, s)
	return s
}

// Stop ends the service, once the transfer under way, if any, has ended.
func (s *Service) Stop() {
	e := s.e
	e.lock()
	defer e.leave()
	e.services = slices.DeleteFunc(e.services, func(other *Service) bool { return other == s })
	if r := s.transfer; r != nil {
		e.cancel(r)
		_, _ = e.finish(context.Background(), r) // nobody is left to hear of a failure
	}
	s.transfer, s.waiting = nil, nil
}

// Receive receives a message, and unless that fails calls then, if it is not nil.
func (s *Service) Receive(buf datatype.Buffer, from, tag int, then func()) {
	s.transfer, s.then = s.e.receive(s.payloads, buf, from, tag), then
}

// Send sends a message.
func (s *Service) Send(buf datatype.Buffer, to, tag int) {
	s.transfer, s.then = s.e.send(s.payloads, buf, to, tag, Standard), nil
}

// Lost polls, and reports whether a rank of the channel is gone.
func (s *Service) Lost(rank int) bool {
	s.e.poll()
	return s.e.peer(s.channel.Peers.Peer(rank)).gone
}

// divert gives a new message to the service of its channel, if there is one.
func (e *Engine) divert(m *Message, k key) bool {
	for _, s := range e.services {
		if s.channel.ID == k.channel {
			m.entries[0].key = k
			s.waiting = append(s.waiting, m)
			e.unanswered = true
			return true
		}
	}
	return false
}

// unwanted reports whether a message is an offer that a rank which is leaving will never
// accept. Its services go on until the end.
func (e *Engine) unwanted(m *Message) bool {
	return m.isOffer && !slices.ContainsFunc(e.services, func(s *Service) bool { return s.payloads.ID == m.key().channel })
}

// answerAll lets each service get as far as it can, and reports whether any got further.
func (e *Engine) answerAll() (worked bool) {
	e.unanswered = false
	for _, s := range e.services {
		for s.step() {
			worked = true
		}
		e.unanswered = e.unanswered || s.transfer != nil || len(s.waiting) > 0
	}
	return worked
}

func (s *Service) step() bool {
	e := s.e
	if r := s.transfer; r != nil {
		if !r.finished() {
			return false
		}
		failed := r.err != nil
		s.transfer = nil
		if e.recycle(r); !failed && s.then != nil {
			s.then()
		}
		return true
	}
	if s.taken == len(s.waiting) || s.waiting[s.taken].peer.filling == s.waiting[s.taken] {
		return false
	}
	m := s.waiting[s.taken]
	if s.taken++; 2*s.taken >= len(s.waiting) {
		s.waiting, s.taken = slices.Delete(s.waiting, 0, s.taken), 0
	}
	source := int(m.source)
	if !m.isOffer && len(m.data) == m.size {
		s.answer(source, m.data)
		e.repay(m.peer, m.size)
		e.freeMessage(m)
		return true
	}
	whole := make([]byte, m.size)
	r := e.newRequest(receiving)
	r.channel = s.channel
	r.setBuffer(datatype.Bytes(whole))
	e.adopt(r, m)
	s.transfer, s.then = r, func() { s.answer(source, whole) }
	return true
}

// Retry waits a moment before attempt number try at something that another rank of the
// channel holds, ever longer, and keeps the engine going meanwhile. It returns an error if
// there is no point in trying again.
func (e *Engine) Retry(ctx context.Context, ch *Channel, try int) error {
	e.lock()
	e.pollOnce()
	err := e.deathIn(ch, e.dead)
	e.leave()
	if err == nil && ctx.Err() != nil {
		err = canceled(ctx)
	}
	if patient := 2 * spinPolls; try > patient {
		time.Sleep(min(time.Duration(try-patient)*time.Microsecond, shortestLook))
	}
	return err
}

// Share returns the block of shared memory that holds a buffer from Alloc, and its offset
// there. The block is 0 for any other buffer.
func (e *Engine) Share(data []byte) (block uint64, offset int) {
	e.lock()
	defer e.unlock()
	at := e.find(data)
	return at.block, at.offset
}
