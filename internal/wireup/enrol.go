package wireup

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/rendezvous"
)

// enrol joins the world that TUTTI_JOIN names. The rendezvous stands in for PMI: it gives
// ranks and hosts, and carries the same cards.
func enrol(ctx context.Context, getenv func(string) string, settings *setting.Values) (*World, error) {
	application, err := apply(settings, taskOf(getenv))
	if err != nil {
		return nil, fault.New(fault.Arg, "%w", err)
	}
	waiting, cancel := limit(ctx, settings.StartTimeout)
	defer cancel()
	member, err := rendezvous.Join(waiting, application)
	if err != nil {
		return nil, joinFailure(ctx, err)
	}
	watched, stop := member.Watch(ctx)
	defer stop()
	w, err := unlaunched(watched, settings, member.Rank, application.Size, member.Mapping.Host, member.Trade)
	if err != nil {
		if refusal, ok := errors.AsType[rendezvous.Refusal](context.Cause(watched)); ok {
			err = joinFailure(ctx, refusal)
		}
		member.Close()
		return nil, err
	}
	member.Ready()
	w.member = member
	return w, nil
}

func joinFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		if !errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		return fault.New(fault.Canceled, "cannot join: %w", err)
	}
	return fault.New(fault.Other, "cannot join: %w", err)
}

// apply puts together the settings, the ticket and what the resource manager says.
func apply(settings *setting.Values, t task) (a rendezvous.Application, err error) {
	if strings.HasPrefix(settings.Join, rendezvous.TicketPrefix) {
		a.Ticket, err = checkTicket(settings.Joining)
	} else {
		a.Ticket, err = composeTicket(settings.Joining, t)
	}
	if err != nil {
		return a, err
	}
	if t.size != setting.Unset && t.size != a.Size { // its ranks are those of some other set
		t.rank = setting.Unset
	}
	a.Rank = firstSet(settings.Rank, t.rank, rendezvous.AnyRank)
	a.Attempt = firstSet(settings.Attempt, t.attempt, 0)
	if a.Rank >= a.Size {
		return a, fmt.Errorf("rank %d, from TUTTI_RANK or the resource manager, is outside a world of %d", a.Rank, a.Size)
	}
	if len(a.Secret) < rendezvous.MinSecret {
		return a, fmt.Errorf("the secret has %d bytes, and needs at least %d", len(a.Secret), rendezvous.MinSecret)
	}
	host, _ := os.Hostname() // only for messages
	a.Host, a.HostTimeout = hostIdentity(), settings.PeerTimeout
	a.Label = fmt.Sprintf("%q (pid %d on %s)", settings.Name, os.Getpid(), host)
	return a, nil
}

func firstSet(numbers ...int) int {
	return numbers[slices.IndexFunc(numbers, func(n int) bool { return n != setting.Unset })]
}

func checkTicket(j setting.Joining) (rendezvous.Ticket, error) {
	ticket, err := rendezvous.ParseTicket(j.Join)
	switch {
	case err != nil:
		err = fmt.Errorf("TUTTI_JOIN: %w", err)
	case firstSet(j.Size, ticket.Size) != ticket.Size:
		err = fmt.Errorf("TUTTI_SIZE is %d, and the ticket's size is %d", j.Size, ticket.Size)
	}
	ticket.World = cmp.Or(j.World, ticket.World)
	return ticket, err
}

func composeTicket(j setting.Joining, t task) (ticket rendezvous.Ticket, err error) {
	if ticket.Address, err = rendezvous.ParseAddress(j.Join); err != nil {
		return ticket, fmt.Errorf("TUTTI_JOIN is not a ticket, nor an address: %w", err)
	}
	if strings.HasPrefix(j.Join, ":") && !t.isMain {
		if t.main == "" {
			return ticket, fmt.Errorf("TUTTI_JOIN=%s has no host, and no resource manager names one", j.Join)
		}
		if strings.Contains(t.main, ":") {
			t.main = "[" + t.main + "]"
		}
		if ticket.Address, err = rendezvous.ParseAddress(t.main + j.Join); err != nil {
			return ticket, fmt.Errorf("the resource manager's main host %q: %w", t.main, err)
		}
	}
	if ticket.Size = firstSet(j.Size, t.size, 0); ticket.Size == 0 {
		return ticket, errors.New("TUTTI_JOIN is an address, so TUTTI_SIZE must give the number of members")
	}
	ticket.World = cmp.Or(j.World, t.job, "world")
	ticket.Secret, err = j.Secret()
	return ticket, err
}

// hostIdentity is equal among processes that can pass each other a file over a local socket
// with an abstract name: those of one user in one network namespace of one running kernel.
// The addresses tell apart machines that were cloned while running.
func hostIdentity() string {
	boot, errBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, errNetwork := os.Readlink("/proc/self/ns/net")
	if errBoot != nil || errNetwork != nil {
		return rand.Text() // TCP works in any case
	}
	users, _ := os.Readlink("/proc/self/ns/user") // a kernel may have none
	site, _ := wire.Here(nil)
	sum := sha256.Sum256(fmt.Appendln(nil, boot, network, users, os.Geteuid(), site))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// An AllGather gives a text to all the members of a future world, and returns the texts of
// all, in an order that is the same for each.
type AllGather func(ctx context.Context, own string) ([]string, error)

// Join makes a world of those who take part in the all-gather, ranked in its order. It
// gathers twice, and nothing secret.
func (gather AllGather) Join(ctx context.Context, settings *setting.Values) (*World, error) {
	waiting, cancel := limit(ctx, settings.StartTimeout)
	defer cancel()
	greeting := fmt.Sprintf("tutti.%d.", wire.Version)
	own := greeting + hostIdentity() + "." + rand.Text()
	hosts, err := gather(waiting, own)
	if err != nil {
		return nil, joinFailure(ctx, fmt.Errorf("the all-gather: %w", err))
	}
	hosts = slices.Clone(hosts)
	rank := slices.Index(hosts, own)
	if rank < 0 {
		return nil, fault.New(fault.Arg, "this member's text is not among the %d that the all-gather returned", len(hosts))
	}
	for i, text := range hosts {
		rest, ok := strings.CutPrefix(text, greeting)
		if !ok || text == own && i != rank {
			return nil, fault.New(fault.Arg, "text %d of the all-gather, %.40q, is not that of another member with this release of Tutti", i, text)
		}
		hosts[i], _, _ = strings.Cut(rest, ".")
	}
	numbers := rendezvous.NumberHosts(hosts)
	return unlaunched(ctx, settings, rank, len(hosts), func(rank int) int { return numbers[rank] },
		func(ctx context.Context, card string, want ...int) (cards []string, err error) {
			own := cmp.Or(card, "-") // a framework may drop an empty text
			all, err := gather(ctx, own)
			if err == nil && (len(all) != len(hosts) || all[rank] != own) {
				err = errors.New("its second result is not in the order of the first")
			}
			if err != nil {
				return nil, fmt.Errorf("the all-gather: %w", err)
			}
			for _, rank := range want {
				cards = append(cards, all[rank])
			}
			return cards, nil
		})
}

// A trade gives a rank's card, and returns those of the wanted ranks.
type trade func(ctx context.Context, card string, want ...int) ([]string, error)

// unlaunched wires up a world that has no launcher.
func unlaunched(ctx context.Context, settings *setting.Values, rank, size int, host func(int) int, cards trade) (*World, error) {
	w := (&Launcher{appNum: -1, host: host}).alone(settings)
	if size == 1 {
		_, err := cards(ctx, "")
		if err == nil {
			w.lookout.open(uniqueText(), 0, 1, host)
		}
		return w, err
	}
	s := &seat{layout: survey(host, rank, size), settings: settings}
	meet := &tradeMeeting{trade: cards, layout: s.layout}
	w, err := w.connect(ctx, s, meet)
	if err == nil {
		w.lookout.open(meet.origin, rank, size, host)
	}
	return w, err
}

// A tradeMeeting gets all that a rank needs in one trade.
type tradeMeeting struct {
	trade  trade
	layout layout
	beside neighbours
	origin string // the card of rank 0, which has something random in it
}

func (m *tradeMeeting) meetHost(ctx context.Context, own string) (string, error) {
	cards, err := m.trade(ctx, own, m.layout.first(), m.layout.left, m.layout.right, 0)
	if err != nil {
		return "", err
	}
	if m.origin = cards[3]; own != "" {
		m.beside = neighbours{cards[1], cards[2]}
	}
	return cards[0], nil
}

func (m *tradeMeeting) meetNeighbours(context.Context, string) (neighbours, error) {
	return m.beside, nil
}
