package rendezvous

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tutti-mpi/tutti/pmi"
)

type stage int

const (
	enrolled stage = iota
	welcomed
	offered
	ready
	gone
)

func (s stage) forming() bool { return s == welcomed || s == offered }

// A seat is one member. Its Rank is AnyRank until it has one.
type seat struct {
	Enrol
	client  Client
	world   *world
	arrival int
	stage   stage
	offer   Offer
}

type world struct {
	name          string
	key           Key
	size, attempt int

	byNonce  map[string]*seat
	claims   map[int]*seat // by the rank that they asked for
	arrivals int
	departed []*seat // the last few that came and went
	ranks    []*seat // nil until all have come
	offers   int
}

// objection returns why the world cannot take s, or 0.
func (w *world) objection(s *seat, key Key) (Reason, string) {
	switch holder := w.claims[s.Rank]; {
	case key != w.key:
		return ErrWrongSecret, "its secret is not the world's"
	case s.Size < 1 || s.Size > MaxSize || s.Rank < AnyRank || s.Rank >= s.Size:
		return ErrInvalid, fmt.Sprintf("there can be no rank %d of %d", s.Rank, s.Size)
	case s.Attempt < w.attempt:
		return ErrStale, fmt.Sprintf("it belongs to attempt %d, and attempt %d has begun", s.Attempt, w.attempt)
	case s.Size != w.size:
		return ErrWrongSize, fmt.Sprintf("it expects size %d, and the size is %d", s.Size, w.size)
	case w.ranks != nil:
		return ErrLate, fmt.Sprintf("it is late: all %d members have come", w.size)
	case holder != nil:
		return ErrDuplicate, fmt.Sprintf("duplicate rank %d, which %s holds", s.Rank, holder.Label)
	}
	return 0, ""
}

func (w *world) add(s *seat) {
	w.arrivals++
	s.world, s.arrival, w.byNonce[s.Nonce] = w, w.arrivals, s
	if s.Rank != AnyRank {
		w.claims[s.Rank] = s
	}
	w.departed = slices.DeleteFunc(w.departed, func(old *seat) bool {
		return old.Nonce == s.Nonce || old.Rank == s.Rank && s.Rank != AnyRank
	})
}

func (w *world) remove(s *seat) {
	delete(w.byNonce, s.Nonce)
	delete(w.claims, s.Rank)
	w.departed = append(w.departed[max(len(w.departed)-mostListed, 0):], s)
}

// members returns the seats in the order of their arrival.
func (w *world) members() []*seat {
	return slices.SortedFunc(maps.Values(w.byNonce), func(a, b *seat) int { return cmp.Compare(a.arrival, b.arrival) })
}

// assign hands out the ranks that nobody asked for, host by host, and returns the mapping.
// A host with members that chose their ranks has its turn by the lowest of those.
func (w *world) assign() string {
	members := w.members()
	turns := map[string]int{}
	for _, s := range members {
		turn := s.Rank
		if turn == AnyRank {
			turn = w.size + s.arrival
		}
		if earlier, ok := turns[s.Host]; !ok || turn < earlier {
			turns[s.Host] = turn
		}
	}
	members = slices.DeleteFunc(members, func(s *seat) bool { return s.Rank != AnyRank })
	slices.SortStableFunc(members, func(a, b *seat) int { return cmp.Compare(turns[a.Host], turns[b.Host]) })

	w.ranks = make([]*seat, w.size)
	hosts := make([]string, w.size)
	for rank := range w.ranks {
		s := w.claims[rank]
		if s == nil {
			s, members = members[0], members[1:]
		}
		s.Rank, w.ranks[rank], hosts[rank] = rank, s, s.Host
	}
	return pmi.FormatMapping(NumberHosts(hosts))
}

// NumberHosts numbers the hosts of a list of ranks from 0, in the order of their first ranks.
func NumberHosts(hosts []string) []int {
	numbers, known := make([]int, len(hosts)), map[string]int{}
	for rank, host := range hosts {
		if _, ok := known[host]; !ok {
			known[host] = len(known)
		}
		numbers[rank] = known[host]
	}
	return numbers
}

// absences says whom the world is waiting for.
func (w *world) absences() string {
	var labels []string
	if w.ranks != nil {
		for _, s := range w.ranks {
			if len(labels) <= mostListed && (s.stage == welcomed || s.stage == offered && w.offers == w.size) {
				labels = append(labels, fmt.Sprintf("rank %d, %s", s.Rank, s.Label))
			}
		}
		return fmt.Sprintf("world %q has all its members, but these have not finished joining: %s", w.name, joinSome(labels))
	}
	text := fmt.Sprintf("world %q has %d of its %d members", w.name, len(w.byNonce), w.size)
	if len(w.claims) == len(w.byNonce) {
		text += "; missing: " + w.unclaimed()
	} else {
		for _, s := range w.byNonce {
			if labels = append(labels, s.Label); len(labels) > mostListed {
				break
			}
		}
		slices.Sort(labels)
		text += fmt.Sprintf("; missing: %d; present: %s", w.size-len(w.byNonce), joinSome(labels))
	}
	if len(w.departed) > 0 {
		labels = nil
		for _, s := range w.departed {
			labels = append(labels, s.Label)
		}
		text += "; came and left: " + joinSome(labels)
	}
	return text
}

// unclaimed lists the free ranks, as in "ranks 1, 4-7".
func (w *world) unclaimed() string {
	var runs []string
	for rank := 0; rank < w.size && len(runs) <= mostListed; rank++ {
		first := rank
		for rank < w.size && w.claims[rank] == nil {
			rank++
		}
		if rank > first+1 {
			runs = append(runs, fmt.Sprint(first, "-", rank-1))
		} else if rank > first {
			runs = append(runs, fmt.Sprint(first))
		}
	}
	if w.size-len(w.claims) == 1 {
		return "rank " + runs[0]
	}
	return "ranks " + joinSome(runs)
}
