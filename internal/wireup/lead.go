package wireup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/transport/shm"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// A leader is the first rank of a host.
type leader struct {
	*seat
	door    *wire.Socket   // nil if it is alone
	sockets []*wire.Socket // by index among the members, of those that have come
	reports []report       // likewise
	embassy *embassy       // nil in a job on one host
}

// lead is the part of a host's first rank.
func (s *seat) lead(ctx context.Context, meet meeting) error {
	ctx, cancel := limit(ctx, s.settings.StartTimeout)
	defer cancel()
	n := s.members.Size()
	l := &leader{seat: s, sockets: make([]*wire.Socket, n), reports: make([]report, n)}
	err := l.prepare(ctx, meet)
	last, file := order{step: finish, failure: asFailure(err), names: s.names}, (*os.File)(nil)
	if err == nil && s.directory != nil {
		last.secret, file = s.secret, s.directory.file
	}
	if s.secret == nil { // there is no port to guard, but the world's identity follows from it
		s.secret = []byte(rand.Text())
		last.secret = s.secret
	}
	message := last.encode()
	for _, socket := range l.sockets {
		if socket != nil {
			_ = socket.SendLocal(message, file) // the transports tell of a rank that has died since
			socket.Close()
		}
	}
	if l.door != nil {
		l.door.Close()
	}
	if l.embassy != nil {
		l.embassy.close()
	}
	return err
}

// prepare does everything but give the last order.
func (l *leader) prepare(ctx context.Context, meet meeting) (err error) {
	own := card{endpoint: endpoint{first: l.rank}}
	if l.hosts > 1 {
		if l.embassy, err = openEmbassy(l.rank, l.settings); err != nil {
			return err
		}
		own = l.embassy.card()
	}
	if l.members.Size() > 1 {
		own.socket = socketName()
		if l.door, err = wire.ListenLocal(own.socket); err != nil {
			return err
		}
	}
	text, err := meet.meetHost(ctx, own.encode())
	if err != nil {
		return err
	}

	first, memory := l.firstOrder()
	defer memory.Close()
	err = l.round(ctx, first, memory, func(ctx context.Context) (r report) {
		r = l.obey(first, duplicate(memory))
		if l.hosts > 1 {
			var err error
			r.neighbours, err = meet.meetNeighbours(ctx, text)
			r.failure = cmp.Or(r.failure, asFailure(err))
		}
		return r
	})
	if err != nil {
		return err
	}
	beside := l.neighbours()
	l.names = hostRoster(l.reports)
	if cause := l.firstOf(func(r report) *failure { return r.noMemory }); cause != nil {
		if !l.settings.Allows("tcp") {
			return cause
		}
		second := order{step: avoidMemory, listen: l.listenAddress()}
		if err := l.round(ctx, second, nil, func(context.Context) report { return l.obey(second, nil) }); err != nil {
			return err
		}
	}
	if l.listener == nil {
		return nil
	}
	return l.publish(ctx, beside)
}

// socketName returns a name that nobody can guess, and so nobody can take first.
func socketName() string { return "tutti-" + rand.Text() }

// firstOrder returns the first order and its file.
func (l *leader) firstOrder() (order, *os.File) {
	if l.members.Size() == 1 || !l.settings.Allows("shm") {
		return order{step: avoidMemory, listen: l.listenAddress()}, nil
	}
	memory, err := shm.Create(l.members.Size())
	switch {
	case err != nil && l.settings.Allows("tcp"):
		return order{step: avoidMemory, listen: l.listenAddress()}, nil
	case err != nil:
		return order{step: finish, failure: asFailure(err).blame(l.rank)}, nil
	case l.hosts > 1:
		return order{step: useMemory, listen: l.listenAddress()}, memory
	}
	return order{step: useMemory}, memory
}

func (l *leader) listenAddress() netip.Addr {
	if l.embassy == nil {
		return wire.Loopback()
	}
	return l.embassy.site.Wildcard()
}

// duplicate returns nil if file is nil or no descriptor is left, which Attach then reports.
func duplicate(file *os.File) *os.File {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), file.Name())
}

// round gives every other rank the order, as it comes, and does the leader's own part
// meanwhile. It succeeds if all of them report no failure.
func (l *leader) round(ctx context.Context, o order, file *os.File, ownPart func(context.Context) report) error {
	ctx, end := context.WithCancelCause(ctx)
	message := o.encode()
	var talks sync.WaitGroup
	var mu sync.Mutex
	awaited := len(l.reports)
	reported := func(member int, r report) {
		mu.Lock()
		defer mu.Unlock()
		l.reports[member] = r
		if awaited--; awaited == 0 {
			end(errAllReported)
		}
	}
	talk := func(member int, socket *wire.Socket) {
		stop := socket.Until(ctx)
		r, err := converse(socket, message, file, o.failure == nil)
		if stop(); err != nil {
			end(fmt.Errorf("rank %d has left: %w", l.members.Peer(member), err))
			return
		}
		reported(member, r)
	}
	greet := func(socket *wire.Socket) {
		member := l.identify(ctx, socket)
		mu.Lock()
		welcome := member > 0 && l.sockets[member] == nil
		if welcome {
			l.sockets[member] = socket
		}
		mu.Unlock()
		if welcome {
			talk(member, socket)
		} else {
			socket.Close()
		}
	}

	for member, socket := range l.sockets {
		if socket != nil {
			talks.Go(func() { talk(member, socket) })
		}
	}
	if door := l.door; door != nil {
		l.door = nil
		context.AfterFunc(ctx, func() { door.Close() })
		talks.Go(func() {
			for {
				socket, err := door.AcceptLocal()
				if err != nil {
					end(err)
					return
				}
				talks.Go(func() { greet(socket) })
			}
		})
	}
	own := report{failure: o.failure}
	if o.failure == nil {
		own = ownPart(ctx)
	}
	reported(0, own)
	<-ctx.Done()
	talks.Wait()
	return l.outcome(o, context.Cause(ctx))
}

var errAllReported = errors.New("all ranks have reported")

// outcome returns the result of a round that ended for the given cause.
func (l *leader) outcome(o order, cause error) error {
	var missing []int
	for member := 1; member < len(l.sockets); member++ {
		if l.sockets[member] == nil {
			missing = append(missing, l.members.Peer(member))
		}
	}
	switch f := l.firstOf(func(r report) *failure { return r.failure }); {
	case o.failure != nil:
		return o.failure
	case len(missing) > 0 && errors.Is(cause, errTimeout):
		return fmt.Errorf("%s of this host never came: %w", listRanks(missing), cause)
	case !errors.Is(cause, errAllReported) && (f == nil || !errors.Is(cause, errTimeout)):
		return cause
	case f != nil:
		return f
	}
	return nil
}

// identify returns the index among the members that a caller claims, or -1.
func (l *leader) identify(ctx context.Context, socket *wire.Socket) int {
	defer socket.Until(ctx)()
	message, file, err := socket.ReceiveLocal(maxLocalMessage)
	file.Close()
	d := wire.Decode(message)
	if rank := d.Number(); err == nil && d.Finish() == nil {
		return l.members.Rank(rank)
	}
	return -1
}

// converse sends an order and, if one is due, reads the report.
func converse(socket *wire.Socket, order []byte, file *os.File, due bool) (report, error) {
	if err := socket.SendLocal(order, file); err != nil || !due {
		return report{}, err
	}
	message, file, err := socket.ReceiveLocal(maxLocalMessage)
	if file.Close(); err != nil {
		return report{}, err
	}
	return decodeReport(message)
}

// firstOf returns the failure of the lowest rank that has one.
func (l *leader) firstOf(field func(report) *failure) *failure {
	for member, r := range l.reports {
		if f := field(r); f != nil {
			return f.blame(l.members.Peer(member))
		}
	}
	return nil
}

func (l *leader) neighbours() (n neighbours) {
	for _, r := range l.reports {
		n.left, n.right = cmp.Or(n.left, r.neighbours.left), cmp.Or(n.right, r.neighbours.right)
	}
	return n
}

// publish trades this host's ports for those of all hosts, and makes the directory.
func (l *leader) publish(ctx context.Context, beside neighbours) (err error) {
	own := record{endpoint: endpoint{first: l.rank}, key: make([]byte, keySize), names: l.names}
	_, _ = rand.Read(own.key) // never fails
	for _, r := range l.reports {
		own.addPort(r.port)
	}
	records := []record{own}
	if l.embassy != nil {
		own.endpoint = l.embassy.endpoint
		if records, err = l.embassy.trade(ctx, own, beside, l.hosts); err != nil {
			return err
		}
	}
	table, secret, err := compile(records, l.layout)
	if err == nil {
		l.names, err = worldRoster(records, l.layout)
	}
	if err == nil {
		l.secret = secret
		l.directory, err = newDirectory(table)
	}
	return err
}
