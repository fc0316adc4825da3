package multicast

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/sys"
)

// A Transfer is one host's part in one broadcast. From Start to Stop a goroutine of its own
// works on the buffer, so the pace does not depend on when the program polls.
type Transfer struct {
	Proposal
	station *Station
	group   *group // nil if this host has refused
	started time.Time

	sender   *sender
	err      error // that stopped the goroutine
	running  sync.WaitGroup
	stopping atomic.Bool
	ended    atomic.Bool
}

// signalRoom is the stack that a C host's SIGCHLD handler finds on the goroutine.
const signalRoom = 100 << 10

// Started reports whether Start has been called.
func (t *Transfer) Started() bool { return !t.started.IsZero() }

// Start begins on the agreed terms, and reports false if they refuse. When the sender has
// ended, its goroutine calls wake.
func (t *Transfer) Start(agreed *Terms, wake func()) bool {
	if t.started = time.Now(); agreed.refused() != 0 {
		return false
	}
	g, terms := t.group, *agreed
	message := int(terms.datagram) - sealSize
	if t.Number < 0 {
		t.sender = newSender(t.Buffer, message, t.Receivers, int(terms.capacity), terms.proven == 0, t.station.Patience)
	}
	t.running.Go(func() {
		sys.ReserveStack(signalRoom)
		if g.inbox == nil {
			g.inbox = new(inbox)
		}
		var key seal
		if key, t.err = newSeal(t.station.Secret, terms.salt); t.err == nil && t.Number < 0 {
			t.err = t.send(key)
		} else if t.err == nil {
			t.receive(key, &terms)
		}
		t.ended.Store(true)
		wake()
	})
	return true
}

// send drives the sender. A train is chunks of the full length, and ends with anything else.
func (t *Transfer) send(key seal) error {
	g, s := t.group, t.sender
	datagram := s.message + sealSize
	var out outbox
	out.aim(g.address, datagram)
	train := make([]byte, 0, min(trainBytes/datagram, trainLength)*datagram)
	hear := func(datagram []byte, _ uint32) {
		if message, author, number, ok := key.open(datagram); ok {
			s.hear(author, number, message)
		}
	}
	for !t.stopping.Load() && !s.over() {
		for more, reads := true, 0; more && reads < inboxSlots; reads++ { // bounded, for junk may never end
			more = g.inbox.read(g.out, hear)
		}
		now := time.Since(t.started)
		for len(train) < cap(train) && len(train)%datagram == 0 {
			call := s.next(train[len(train):len(train)+nonceSize], now)
			if call == nil {
				break
			}
			train = train[:len(train)+len(key.close(call, nobody, s.calls))]
		}
		if len(train) == 0 {
			if !s.over() {
				g.wait(g.out, unix.POLLIN, s.due-now)
			}
			continue
		}
		switch errno := out.send(g.out, train); errno {
		case 0, unix.ENOBUFS: // which is a loss like any other
			train = train[:0]
		case unix.EAGAIN, unix.EINTR:
			if time.Since(t.started)-s.due > s.patience {
				return errno
			}
			g.wait(g.out, unix.POLLOUT, lastPause)
		default:
			return errno
		}
	}
	return nil
}

// receive drives a receiver until it is stopped, for the sender may not have had its last report.
func (t *Transfer) receive(key seal, terms *Terms) {
	g, datagram := t.group, int(terms.datagram)
	r := newReceiver(t.Buffer, datagram-sealSize, t.Number)
	var out outbox
	out.aim(unpackAddress(terms.sender), datagram)
	room, reports, asked := make([]byte, nonceSize, datagram), uint64(0), false
	hear := func(datagram []byte, arrival uint32) {
		if message, author, number, ok := key.open(datagram); ok && author == nobody {
			asked = r.hear(number, message, arrival) || asked
		}
	}
	for !t.stopping.Load() {
		more := g.inbox.read(g.in, hear)
		if asked {
			reports, asked = reports+1, false
			_ = out.send(g.out, key.close(r.report(room, datagram-tagSize), t.Number, reports)) // the sender asks again
		}
		if !more {
			g.wait(g.in, unix.POLLIN, time.Hour)
		}
	}
}

// Ended reports whether the sender has ended, and if so adds the outcome to the terms.
// It is true at once for a receiver.
func (t *Transfer) Ended(terms *Terms) bool {
	s := t.sender
	if s == nil || !t.ended.Load() {
		return s == nil
	}
	switch terms.delivered = int64(s.delivered()); {
	case t.err != nil:
		terms.failure = unsendable.of(0)
	case s.unprobed > 0:
		terms.failure = unreached.of(s.culprit)
	case s.culprit != nobody:
		terms.failure = interrupted.of(s.culprit)
	}
	return true
}

// Stop ends the use of the buffer.
func (t *Transfer) Stop() {
	if t.group != nil && !t.stopping.Swap(true) {
		t.group.ring()
		t.running.Wait()
		t.group.silence()
	}
}

// Abandon ends a transfer at any stage, and frees its group.
func (t *Transfer) Abandon() {
	if t.Stop(); t.group != nil {
		t.group.transfer, t.group = nil, nil
	}
}

// Conclude ends a transfer whose data has reached every host, one way or the other.
func (t *Transfer) Conclude(terms *Terms) {
	s, failure := t.station, reason(terms.failure>>32)
	if s == nil {
		return
	}
	switch {
	case failure == interrupted:
		s.trouble, s.until = failure, time.Now().Add(rest)
	case failure != 0:
		s.trouble, s.until = failure, time.Time{}
	}
	if terms.refused() == 0 {
		t.group.proven = failure == 0
	}
	if t.Abandon(); t.Number < 0 {
		t.account(terms, failure)
	}
}

// account is the root's last part: it keeps the rate, and tells what happened.
func (t *Transfer) account(terms *Terms, failure reason) {
	s, took, refusal := t.station, time.Since(t.started), terms.refused()
	if rate := float64(len(t.Buffer)) / took.Seconds(); refusal == trial {
		s.unicastRate = rate
	} else if refusal == 0 && failure == 0 && len(t.Buffer) >= timedBytes {
		s.multicastRate, s.doubtful = rate, !t.sender.filledTheLink()
	}
	summary, detail := "by multicast, which reaches every host", ""
	switch {
	case refusal != 0:
		summary = "by unicast: " + refusal.String()
	case failure != 0:
		summary = "finished by unicast: " + failure.String()
	}
	if s.note("broadcast " + summary); s.Log == nil {
		return
	}
	switch {
	case refusal == 0:
		detail = fmt.Sprintf("; %d bytes went to %v in %d datagrams, for %d chunks", terms.delivered, groupAddress(s.Secret, t.Channel), t.sender.calls, t.sender.chunks)
	case terms.refusal != open:
		detail = fmt.Sprintf(", says rank %d of the world", int32(terms.refusal))
	}
	if t.err != nil {
		detail += "; " + t.err.Error()
	} else if failure != 0 {
		detail += fmt.Sprintf("; no progress at the host %d after the root's", int32(terms.failure)+1)
	}
	s.log("broadcast of %d bytes to %d hosts in %v %s%s", len(t.Buffer), t.Receivers, took.Round(time.Microsecond), summary, detail)
}
