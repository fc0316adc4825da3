// Package keyspace carries PMI's exchanges over a Tutti communicator. With it, the members
// of a joined world stand in for the launcher of a program that was built with another MPI.
package keyspace

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/pmi"
)

// A Layout is where a rank stands in its job.
type Layout struct {
	Name  string    // the job's, which is hard to guess
	Hosts []int     // the host of each rank, numbered from 0 in the order of their first ranks
	Local *mpi.Comm // the ranks of this host
}

// Survey is collective.
func Survey(ctx context.Context, world *mpi.Comm) (l Layout, err error) {
	name := []byte(rand.Text())
	if err := mpi.Bcast(ctx, world, name, 0); err != nil {
		return l, err
	}
	l.Name = pmi.JobNamePrefix + string(name)
	if l.Local, err = world.SplitByHost(ctx, world.Rank()); err != nil {
		return l, err
	}
	first, err := l.Local.Group().Translate(0, world.Group())
	if err != nil {
		return l, err
	}
	if l.Hosts, err = mpi.AllgatherValue(ctx, world, first); err != nil {
		return l, err
	}
	hosts := 0
	for rank, first := range l.Hosts {
		if l.Hosts[rank] = l.Hosts[first]; first == rank {
			l.Hosts[rank] = hosts
			hosts++
		}
	}
	return l, nil
}

// ErrOutOfStep means that the ranks have called different exchanges.
var ErrOutOfStep = errors.New("the ranks are out of step: some have ended, or wait in another PMI call")

// Gather gives each rank the texts of all, by rank. All must name the same kind of exchange.
func Gather(ctx context.Context, c *mpi.Comm, kind string, texts ...string) ([][]string, error) {
	own := wire.AppendBytes(nil, []byte(kind))
	for _, text := range texts {
		own = wire.AppendBytes(own, []byte(text))
	}
	all, counts, err := mpi.AllgatherAlloc(ctx, c, own)
	if err != nil {
		return nil, err
	}
	byRank := make([][]string, len(counts))
	for rank, count := range counts {
		d := wire.Decode(all[:count])
		if all = all[count:]; string(d.Bytes()) != kind {
			return nil, ErrOutOfStep
		}
		for d.More() {
			byRank[rank] = append(byRank[rank], string(d.Bytes()))
		}
	}
	return byRank, nil
}

// Fence gives each rank the entries of all.
func Fence(ctx context.Context, c *mpi.Comm, own []pmi.Entry) (all []pmi.Entry, err error) {
	var texts []string
	for _, e := range own {
		texts = append(texts, e.Key, e.Value)
	}
	byRank, err := Gather(ctx, c, "fence", texts...)
	for _, texts := range byRank {
		for ; len(texts) >= 2; texts = texts[2:] {
			all = append(all, pmi.Entry{Key: texts[0], Value: texts[1]})
		}
	}
	return all, err
}

// Ring returns the place of this rank's segment in the ring of all.
func Ring(ctx context.Context, c *mpi.Comm, own pmi.Segment) (pmi.Neighbours, error) {
	byRank, err := Gather(ctx, c, "ring", string(wire.AppendNumber(nil, own.Count)), own.Left, own.Right)
	if err != nil {
		return pmi.Neighbours{}, err
	}
	parts := make([]pmi.Segment, len(byRank))
	for rank, texts := range byRank {
		parts[rank] = pmi.Segment{Count: wire.Decode([]byte(texts[0])).Number(), Left: texts[1], Right: texts[2]}
	}
	return pmi.SplitSegment(pmi.JoinSegments(parts).Closed(), parts)[c.Rank()], nil
}

// Name carries out a request about a service's name.
func Name(ctx context.Context, s *mpi.Session, r pmi.NameRequest) (port string, err error) {
	switch r.Op {
	case pmi.Publish:
		return r.Port, s.Publish(ctx, r.Name, r.Port)
	case pmi.Unpublish:
		return "", s.Unpublish(ctx, r.Name)
	case pmi.Lookup:
		return s.Lookup(ctx, r.Name)
	}
	return "", errors.ErrUnsupported
}
