package wireup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/shm"
	"github.com/tutti-mpi/tutti/internal/transport/tcp"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// verdictGrace is how much longer than its time-out a rank waits for its host's first,
// which knows more of what went wrong.
const verdictGrace = time.Second

// A seat is what one rank gathers while it joins.
type seat struct {
	layout
	settings *setting.Values
	visit    func(*wire.Conn) // see tcp.Config

	memory    transport.Transport
	listener  *wire.Socket
	port      uint16
	directory *directory
	secret    []byte
	names     []byte // the world's roster
}

// join takes the rank from nothing to its transports.
func (s *seat) join(ctx context.Context, meet meeting) (transports []transport.Transport, _ *directory, err error) {
	switch {
	case s.hosts > 1 && !s.settings.Allows("tcp"):
		return nil, nil, fmt.Errorf("the job spans %d hosts, and TUTTI_TRANSPORT does not allow tcp", s.hosts)
	case s.rank == s.first():
		err = s.lead(ctx, meet)
	default:
		err = s.follow(ctx, meet)
	}
	if s.memory != nil {
		transports = append(transports, s.memory)
	}
	if err == nil && s.listener != nil {
		var t *tcp.Transport
		t, err = tcp.New(s.tcpConfig())
		s.listener, transports = nil, append(transports, t)
	}
	if err != nil {
		s.dropMemory()
		s.directory.close()
		if s.listener != nil {
			s.listener.Close()
		}
		return nil, nil, err
	}
	return transports, s.directory, nil
}

func (s *seat) tcpConfig() tcp.Config {
	members, shared := s.members, s.memory != nil
	return tcp.Config{
		Self: s.rank, Size: s.size, Secret: s.secret, Listener: s.listener, Visit: s.visit,
		Reaches: func(peer int) bool { return !shared || members.Rank(peer) < 0 },
		Locate:  s.directory.locate,
		Encrypt: s.settings.Encrypt, HostTimeout: s.settings.PeerTimeout, Patience: s.settings.StartTimeout,
	}
}

func (s *seat) dropMemory() {
	if s.memory != nil {
		_ = s.memory.Close(false) // nothing was ever sent
		s.memory = nil
	}
}

// obey carries out an order to prepare transports, and takes over its file.
func (s *seat) obey(o order, file *os.File) (r report) {
	switch {
	case o.step == avoidMemory:
		s.dropMemory()
	case !s.settings.Allows("shm"):
		file.Close()
		r.noMemory = asFailure(errors.New("TUTTI_TRANSPORT does not allow shm"))
	default:
		memory, err := shm.Attach(file, s.members, s.members.Rank(s.rank))
		if r.noMemory = asFailure(err); err == nil {
			s.memory = memory
		}
	}
	if o.listen.IsValid() && s.listener == nil {
		err := errors.New("TUTTI_TRANSPORT does not allow tcp")
		if s.settings.Allows("tcp") {
			s.listener, s.port, err = wire.Listen(o.listen, s.settings.PeerTimeout)
		}
		r.failure = asFailure(err)
	}
	r.port, r.name = s.port, s.settings.Name
	return r
}

// follow is the part of a rank that is not its host's first.
func (s *seat) follow(parent context.Context, meet meeting) error {
	ctx, cancel := limit(parent, s.settings.StartTimeout)
	defer cancel()
	patient, cancel := limit(parent, s.settings.StartTimeout+verdictGrace)
	defer cancel()
	text, err := meet.meetHost(ctx, "")
	if err != nil {
		return err
	}
	host, err := decodeCard(text)
	if err != nil {
		return err
	}
	lost := func(err error) error {
		return fmt.Errorf("no word from rank %d, the first of this host: %w", s.first(), causeOf(patient, err))
	}
	first, err := wire.DialLocal(ctx, host.socket)
	if err != nil {
		return lost(err)
	}
	defer first.Close()
	defer first.Until(patient)()

	// A send fails if the first rank has given up, and then its reason is there to read.
	_ = first.SendLocal(wire.AppendNumber(nil, s.rank), nil)
	for met := s.hosts == 1; ; met = true {
		message, file, err := first.ReceiveLocal(maxAnswer) // the last order may name every rank
		if err != nil {
			return lost(err)
		}
		o, err := decodeOrder(message)
		switch {
		case err != nil:
			file.Close()
			return lost(err)
		case o.failure != nil:
			return o.failure
		case o.step == finish:
			s.names = o.names
			if s.secret = o.secret; file != nil {
				s.directory = &directory{file}
			}
			return nil
		}
		r := s.obey(o, file)
		if !met {
			if r.neighbours, err = meet.meetNeighbours(ctx, text); err != nil {
				r.failure = asFailure(err)
			}
		}
		_ = first.SendLocal(r.encode(), nil)
	}
}

// causeOf returns why ctx ended if it has, since a socket only says that it was interrupted.
func causeOf(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
