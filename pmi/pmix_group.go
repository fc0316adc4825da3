package pmi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// procs reads a list of processes, and returns their ranks in ascending order.
// It returns nil if any is not of this job, or the caller is not among them.
func (s *Server) procs(x exchangeX, u *unpacker) (ranks []int) {
	foreign, all := false, false
	u.list(func() {
		name, rank := u.str(), u.i32()
		all = all || rank == pmixAllRanks
		foreign = foreign || name != s.job.Name || rank != pmixAllRanks && (rank < 0 || rank >= len(s.job.Hosts))
		ranks = append(ranks, rank)
	})
	if all {
		ranks = make([]int, len(s.job.Hosts))
		for rank := range ranks {
			ranks[rank] = rank
		}
	}
	if foreign || u.bad || !slices.Contains(ranks, x.conn.member.rank) {
		return nil
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// fenceX serves a fence. Only one over the whole job carries data between hosts.
func (s *Server) fenceX(x exchangeX, u *unpacker) error {
	switch ranks := s.procs(x, u); len(ranks) {
	case 0:
		x.status(pmixNotSupported)
	case len(s.job.Hosts):
		return s.enterFence(x.conn.member, func() { x.status(pmixOK) })
	default:
		s.askName(NameRequest{Op: Meet, Name: fmt.Sprint(ranks), Count: len(ranks)}, func(string, bool) { x.status(pmixOK) })
	}
	return nil
}

// constructGroup serves what Open MPI needs to make a communicator from a
// group: a meeting of its members that gives them a context id.
func (s *Server) constructGroup(x exchangeX, u *unpacker) {
	name := u.item().str()
	ranks := s.procs(x, u)
	if ranks == nil {
		x.status(pmixNotSupported)
		return
	}
	s.askName(NameRequest{Op: Meet, Name: fmt.Sprint(ranks, name), Count: len(ranks)}, func(number string, _ bool) {
		reply := statusBody(pmixOK).item().size(len(ranks)).u32(len(ranks))
		for _, rank := range ranks {
			reply = reply.str(s.job.Name).u32(rank)
		}
		id, _ := strconv.Atoi(number)
		x.send(reply.item().size(id))
	})
}

// nameX serves publish, lookup and unpublish, for one name with a string as its value.
func (s *Server) nameX(x exchangeX, u *unpacker, op NameOp) {
	u.item().i32() // the user, as the client asserts it
	var requests []NameRequest
	if op == Publish {
		for key, value := range u.infos() {
			if !strings.HasPrefix(key, "pmix.") && value.kind == typeString {
				requests = append(requests, NameRequest{Op: op, Name: key, Port: value.text})
			}
		}
	} else if u.item().size() == 1 {
		requests = append(requests, NameRequest{Op: op, Name: u.item().str()})
	}
	if len(requests) != 1 || u.bad {
		x.status(pmixNotSupported)
		return
	}
	s.askName(requests[0], func(port string, ok bool) {
		switch {
		case ok && op == Lookup:
			found := statusBody(pmixOK).item().size(1).item().str(s.job.Name).u32(pmixAllRanks)
			x.send(found.str(requests[0].Name).u16(typeString).str(port))
		case ok:
			x.status(pmixOK)
		case op == Publish:
			x.status(pmixExists)
		default:
			x.status(pmixNotFound)
		}
	})
}
